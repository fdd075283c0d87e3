"""Commands that give real programs a few seconds of ordinary work."""

import sys
from pathlib import Path

SQL = """
create table t(k, v);
with recursive n(i) as (select 1 union all select i + 1 from n where i < 1100000)
  insert into t select i * 7919 % 1000003, hex(i) from n;
create index by_key on t(k);
select count(distinct v) from t
"""

PYTHON = [sys.executable, "-c", "d = {}\nfor i in range(6_000_000): d[i * 7919 % 300_000] = str(i)"]
PERL = ["perl", "-e", r'for $i (1..1600000) { $h{$i * 7919 % 99999} .= sqrt($i); "a$i" =~ /(\d)\1/ }']
SQLITE = ["sqlite3", ":memory:", SQL]
SOURCES = [str(Path(__file__).resolve().with_name(name)) for name in ("ordered_map.cpp", "allocating.cpp")]
COMPILE = ["g++", "-std=c++20", "-O2", "-g", "-S", *SOURCES]
