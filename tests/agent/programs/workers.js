// Compiled code, a worker, a child, and WebAssembly's bounds check, which is a SIGSEGV.
const { Worker, isMainThread, parentPort } = require("worker_threads");

const names = new Map();
for (let step = 0; step < 200000; ++step) {
  names.set((step * 7919) % 5003, `name ${step}`);
}

if (isMainThread) {
  // (module (memory 1) (func (export "f") (param i32) (result i32) (i32.load (local.get 0))))
  const code = "0061736d0100000001060160017f017f030201000503010001070501016600000a0901070020002802000b";
  const { f } = new WebAssembly.Instance(new WebAssembly.Module(Buffer.from(code, "hex"))).exports;
  let traps = 0;
  for (let step = 0; step < 2000; ++step) {
    try {
      f(step * 64);
    } catch {
      ++traps;
    }
  }
  console.log(traps, require("child_process").execSync("echo child").toString());
  new Worker(__filename).on("message", (size) => console.log(size, names.get(7)));
} else {
  parentPort.postMessage(names.size);
}
