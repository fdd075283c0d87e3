"""Commands that give real programs a few seconds of ordinary work."""

import re
import socket
import sys
from pathlib import Path

from turns import Run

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


def under_load(server: list[str]) -> list[str]:
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        port = unused.getsockname()[1]
    return [str(Path(__file__).resolve().with_name("redis-under-load")), str(port), *server]


def server_cpu_seconds(run: Run) -> float:
    return sum(map(float, re.findall(r"^used_cpu_(?:sys|user):(\S+)", run.messages, re.MULTILINE)))
