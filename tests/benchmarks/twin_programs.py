"""Real programs that look keys up in a table, for twin runs.

Each builds the same table in both runs. One run draws its keys from the whole table, and the other
from so few that they stay in the cache. The difference in CPU time is the wait for memory.
"""

import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

FEW_KEYS = 64


@dataclass
class Program:
    name: str
    keys: int
    command: Callable[[int], list[str]]  # for keys below that number
    look_up: str | None  # matches the function that should lead; None if Debian strips its name
    client: Callable[[int], None] | None = None  # for a server: gives it work, and stops it


PYTHON = """
import sys
def work(table, keys):
    state = total = 1
    for _ in range(10_000_000):
        state = state * 48271 % 2147483647
        total += table[state % keys * 7919] & 1
work({key * 7919: key + 1000 for key in range(2_000_000)}, int(sys.argv[1]))
"""

PERL = """
my ($keys, $state, $total, %table) = ($ARGV[0], 1, 0);
$table{1_000_000 + $_} = $_ for 0 .. 999_999;
for (1 .. 6_000_000) {
    $state = $state * 48271 % 2147483647;
    $total += $table{1_000_000 + $state % $keys};
}
require POSIX; POSIX::_exit(0);
"""

LUA = """
local keys, state, total, records = {keys}, 1, 0, {{}}
for key = 1, 2000000 do records[key * 7919] = {{weight = key}} end
for _ = 1, 12000000 do
  state = state * 48271 % 2147483647
  total = total + records[(state % keys + 1) * 7919].weight
end
os.exit(0)
"""

TCL = """
proc work {keys} {
  for {set key 0} {$key < 1000000} {incr key} { dict set table [expr {1000000 + $key}] $key }
  set state 1
  for {set round 0} {$round < 5000000} {incr round} {
    set state [expr {$state * 48271 % 2147483647}]
    incr total [dict get $table [expr {1000000 + $state % $keys}]]
  }
  exit
}
work [lindex $argv 0]
"""

# The few keys are far apart, so that they take as many steps of the B-tree as any.
SQLITE = """
pragma cache_size = -1000000;
create table t(k integer primary key, v);
insert into t select value, zeroblob(40) from generate_series(0, 3999999);
select sum(length(v)) from generate_series(1, 4000000) cross join t
  on k = (value * value + value * 48271) % 2147483647 % {keys} * (4000000 / {keys});
"""

# Ours. It goes down a list in thousands of small functions, so bursts see only some of its accesses.
FLAT = """
#include <stdlib.h>
enum {{ kNodes = 1 << 21 }};
struct node {{ struct node* next; long value; char rest[48]; }} *at;
volatile long small[512];
{functions}
int main(int argc, char** argv) {{
  struct node* nodes = at = malloc(kNodes * sizeof *nodes);
  long keys = atol(argv[1]), x = 1;
  for (long i = 0; i < kNodes; ++i) nodes[i].next = &nodes[(i * 1103515245 + 12345) % keys];
  for (int round = 0; round < 10000; ++round) {{ {calls} }}
  return 0;
}}
"""
FLAT_STEP = """__attribute__((noipa)) long step{number}(long x) {{
  x += at->value; {work} at = at->next + (x == -1); return x;
}}"""
FLAT_FUNCTIONS = 3000

REDIS_KEYS = 3_000_000
REDIS = ["redis-server", "--port", "0", "--unixsocket", "redis.sock", "--save", ""]
REDIS_FILL = "for key = 0, ARGV[1] - 1 do redis.call('set', string.format('key:%012d', key), 'xxx') end"


def tcl_command(keys: int) -> list[str]:
    Path("work.tcl").write_text(TCL)
    return ["tclsh", "work.tcl", str(keys)]


def flat_command(keys: int) -> list[str]:
    if not Path("flat").exists():
        numbers = range(FLAT_FUNCTIONS)
        steps = (FLAT_STEP.format(number=n, work=f"x = x * {2 * n + 3} + small[x >> 9 & 511]; " * 6) for n in numbers)
        source = FLAT.format(functions="\n".join(steps), calls=" ".join(f"x = step{n}(x);" for n in numbers))
        subprocess.run(["cc", "-O1", "-g", "-fwrapv", "-o", "flat", "-x", "c", "-"], input=source, text=True, check=True)
    return ["./flat", str(keys)]


def redis(*words: str) -> str:
    command = ["redis-cli", "-s", "redis.sock", *words]
    return subprocess.run(command, capture_output=True, text=True).stdout.strip()


def wait_for_redis() -> None:
    while redis("ping") != "PONG":
        time.sleep(0.05)


def redis_command(_keys: int) -> list[str]:
    """The table is saved once, and each run loads it."""
    if not Path("dump.rdb").exists():
        with subprocess.Popen(REDIS, stdout=subprocess.DEVNULL):
            wait_for_redis()
            redis("eval", REDIS_FILL, "0", str(REDIS_KEYS))
            redis("shutdown", "save")
    return REDIS


def redis_client(keys: int) -> None:
    wait_for_redis()
    load = ["-t", "get", "-r", str(keys), "-n", "6000000", "-P", "100", "-c", "4", "-q"]
    subprocess.run(["redis-benchmark", "-s", "redis.sock", *load], check=True, capture_output=True)
    redis("shutdown", "nosave")


PROGRAMS = [
    Program("Redis GET", REDIS_KEYS, redis_command, "dictFind|lookupKey", redis_client),
    Program("CPython", 2_000_000, lambda keys: [sys.executable, "-c", PYTHON, str(keys)], "dict|lookup"),
    Program("Perl", 1_000_000, lambda keys: ["perl", "-e", PERL, str(keys)], "hv_common"),
    Program("SQLite", 4_000_000, lambda keys: ["sqlite3", ":memory:", SQLITE.format(keys=keys)], "Moveto"),
    Program("Lua", 2_000_000, lambda keys: ["lua5.4", "-e", LUA.format(keys=keys)], None),
    Program("Tcl", 1_000_000, tcl_command, None),
    Program("C, in 3,000 functions", 1 << 21, flat_command, None),
]
