;; Gives every guest the same hash seed, so that a set of strings has one order and a recording replays in any build.
;;
;; componentize-py takes no environment for its interpreter, but it links any library that lies among the Python files,
;; and runs its constructors before the interpreter starts.
(module
  (@dylink.0 (mem-info (memory 17 0)))
  (import "env" "memory" (memory 0))
  (import "env" "__memory_base" (global $base i32))
  (import "env" "setenv" (func $setenv (param i32 i32 i32) (result i32)))
  (func (export "__wasm_call_ctors")
    (drop (call $setenv (global.get $base) (i32.add (global.get $base) (i32.const 15)) (i32.const 1))))
  (data (global.get $base) "PYTHONHASHSEED\000\00"))
