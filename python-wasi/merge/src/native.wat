;; What the guest needs below Python: a stack for each thread, file modes, SQLite's locks, and a cell's handover.
;;
;; An export replaces the guest's function of the same name. An import from "guest" is that function as it was, and one
;; from "host" is a function of wit/guest.wit. The offsets and constants are wasi-libc's.
;; The export "indirect NAME" replaces a function only in the table, so it may have another signature.
(module
  (import "env" "memory" (memory 0))
  (import "env" "stack_pointer" (global $stack_pointer (mut i32)))
  ;; The table slot of the export "enter".
  (import "env" "enter" (global $enter i32))
  (import "thread" "new" (func $thread.new (param i32 i32) (result i32)))
  (import "thread" "index" (func $thread.index (result i32)))
  (import "thread" "switch" (func $thread.switch (param i32) (result i32)))
  (import "host" "reserve-stack" (func $reserve_stack))
  (import "host" "entered-stack" (func $entered_stack))
  (import "host" "is-legacy" (func $is_legacy (result i32)))
  (import "host" "receive-array" (func $receive (param i32 i32 i32 i32)))
  (import "host" "locate" (func $locate (param i32 i32 i32 i32)))
  (import "host" "create-with" (func $create_with (param i32)))
  (import "host" "stat-follows" (func $stat_follows (param i32)))
  (import "host" "lock-range" (func $lock_range (param i64 i32 i64 i64 i32) (result i32)))
  (import "guest" "PyMem_RawMalloc" (func $PyMem_RawMalloc (param i32) (result i32)))
  (import "guest" "PyMem_RawFree" (func $PyMem_RawFree (param i32)))
  (import "guest" "PyInterpreterState_Get" (func $PyInterpreterState_Get (result i32)))
  (import "guest" "PyThreadState_New" (func $PyThreadState_New (param i32) (result i32)))
  (import "guest" "PyThreadState_Clear" (func $PyThreadState_Clear (param i32)))
  (import "guest" "PyThreadState_Delete" (func $PyThreadState_Delete (param i32)))
  (import "guest" "PyEval_SaveThread" (func $PyEval_SaveThread (result i32)))
  (import "guest" "PyEval_RestoreThread" (func $PyEval_RestoreThread (param i32)))
  (import "guest" "PyGILState_Ensure" (func $PyGILState_Ensure (result i32)))
  (import "guest" "PyGILState_Release" (func $PyGILState_Release (param i32)))
  (import "guest" "_Py_InitializeRecursionLimits" (func $_Py_InitializeRecursionLimits (param i32)))
  (import "guest" "PyObject_CallNoArgs" (func $PyObject_CallNoArgs (param i32) (result i32)))
  (import "guest" "PyObject_CallOneArg" (func $PyObject_CallOneArg (param i32 i32) (result i32)))
  (import "guest" "PyLong_FromLong" (func $PyLong_FromLong (param i32) (result i32)))
  (import "guest" "Py_DecRef" (func $Py_DecRef (param i32)))
  (import "guest" "PyErr_Clear" (func $PyErr_Clear))
  (import "guest" "PyThread_get_thread_ident" (func $PyThread_get_thread_ident (result i32)))
  (import "guest" "pthread_attr_getstack" (func $pthread_attr_getstack (param i32 i32 i32) (result i32)))
  (import "guest" "__errno_location" (func $errno (result i32)))
  (import "guest" "open" (func $open (param i32 i32 i32) (result i32)))
  (import "guest" "openat" (func $openat (param i32 i32 i32 i32) (result i32)))
  (import "guest" "mkdir" (func $mkdir (param i32 i32) (result i32)))
  (import "guest" "mkdirat" (func $mkdirat (param i32 i32 i32) (result i32)))
  (import "guest" "fstat" (func $fstat (param i32 i32) (result i32)))
  (import "guest" "__wasilibc_nocwd_fstatat" (func $fstatat (param i32 i32 i32 i32) (result i32)))
  (import "guest" "fcntl" (func $fcntl (param i32 i32 i32) (result i32)))
  (import "guest" "__wasilibc_reset_preopens" (func $reset_preopens))
  (import "guest" "posixIoFinderImpl" (func $posix_locking (param i32 i32) (result i32)))
  (import "guest" "dotlockIoFinderImpl" (func $folder_locking (param i32 i32) (result i32)))
  (import "guest" "methodcaller_clear" (func $methodcaller_clear (param i32)))
  (import "guest" "unixSleep" (func $unixSleep (param i32 i32) (result i32)))

  ;; As large as the main thread's.
  (global $STACK_SIZE i32 (i32.const 0x100000))

  ;; Of the thread that is running. Both are 0 in the main thread.
  (global $ident (mut i32) (i32.const 0))
  (global $stack (mut i32) (i32.const 0))
  (global $main (mut i32) (i32.const 0))
  ;; What an idle stack is to do next.
  (global $next_thread (mut i32) (i32.const 0))
  (global $next_ident (mut i32) (i32.const 0))
  (global $next_function (mut i32) (i32.const 0))
  (global $sleep (mut i32) (i32.const 0))
  ;; What the Host was last told.
  (global $follows (mut i32) (i32.const 0))

  (func (export "receive-at") (param i32 i32)
    (call $receive (i32.const 0) (i32.const 0) (local.get 0) (local.get 1)))

  ;; Sessions. The globals are in no state, so each must be back at its first value, or unused, between two cells.

  (func (export "grow") (param $pages i32)
    (if (i32.lt_s (memory.grow (local.get $pages)) (i32.const 0)) (then (unreachable)))
    (call $locate (i32.const 0) (global.get $stack_pointer) (i32.shl (memory.size) (i32.const 16)) (i32.const 0)))

  (func (export "cabi_post_grow"))

  (func (export "file-flags") (param $file i32) (result i32) (call $fcntl (local.get $file) (i32.const 3) (i32.const 0)))

  (func (export "close-all") (call $reset_preopens))

  ;; Threads

  (func (export "allocate-stack") (result i32) (call $PyMem_RawMalloc (global.get $STACK_SIZE)))

  (func (export "free-stack") (param $stack i32) (call $PyMem_RawFree (local.get $stack)))

  (func (export "new-stack") (param $stack i32) (result i32)
    (call $reserve_stack)
    (global.set $main (call $thread.index))
    (call $thread.new (global.get $enter) (local.get $stack)))

  ;; It never returns: a thread that ends cannot say which is to run next.
  (func (export "enter") (param $stack i32)
    (call $entered_stack)
    (loop $again
      (global.set $stack_pointer (i32.add (local.get $stack) (global.get $STACK_SIZE)))
      (global.set $stack (local.get $stack))
      (global.set $ident (global.get $next_ident))
      (call $_Py_InitializeRecursionLimits (global.get $next_thread))
      (call $PyEval_RestoreThread (global.get $next_thread))
      (call $Py_DecRef (call $PyObject_CallNoArgs (global.get $next_function)))
      (call $PyErr_Clear)
      (drop (call $PyEval_SaveThread))
      (drop (call $thread.switch (global.get $main)))
      (br $again)))

  (func $switch (param $to i32) (local $thread i32) (local $pointer i32) (local $stack i32) (local $ident i32)
    (local.set $thread (call $PyEval_SaveThread))
    (local.set $pointer (global.get $stack_pointer))
    (local.set $stack (global.get $stack))
    (local.set $ident (global.get $ident))
    (drop (call $thread.switch (local.get $to)))
    (global.set $stack_pointer (local.get $pointer))
    (global.set $stack (local.get $stack))
    (global.set $ident (local.get $ident))
    (call $PyEval_RestoreThread (local.get $thread)))

  (func (export "start-thread") (param $stack i32) (param $thread i32) (param $ident i32) (param $function i32)
    (global.set $next_thread (local.get $thread))
    (global.set $next_ident (local.get $ident))
    (global.set $next_function (local.get $function))
    (call $switch (local.get $stack)))

  (func (export "resume-thread") (param $stack i32) (call $switch (local.get $stack)))

  (func (export "suspend-thread") (call $switch (global.get $main)))

  (func (export "new-thread") (result i32) (call $PyThreadState_New (call $PyInterpreterState_Get)))

  (func (export "free-thread") (param $thread i32)
    (call $PyThreadState_Clear (local.get $thread))
    (call $PyThreadState_Delete (local.get $thread)))

  (func $get_ident (export "PyThread_get_thread_ident") (result i32)
    (if (result i32) (global.get $ident) (then (global.get $ident)) (else (call $PyThread_get_thread_ident))))

  (func (export "PyThread_get_thread_ident_ex") (result i64) (i64.extend_i32_u (call $get_ident)))

  ;; CPython asks this where its recursion must stop.
  (func (export "pthread_attr_getstack") (param $attributes i32) (param $address i32) (param $size i32) (result i32)
    (if (i32.eqz (global.get $stack))
      (then (return (call $pthread_attr_getstack (local.get $attributes) (local.get $address) (local.get $size)))))
    (i32.store (local.get $address) (global.get $stack))
    (i32.store (local.get $size) (global.get $STACK_SIZE))
    (i32.const 0))

  ;; Modes

  ;; The mode is the first of the variable arguments, which are there only with O_CREAT.
  (func $may_create (param $flags i32) (param $rest i32)
    (if (i32.and (local.get $flags) (i32.const 0x1000)) (then (call $create_with (i32.load (local.get $rest))))))

  (func (export "open") (param $path i32) (param $flags i32) (param $rest i32) (result i32)
    (call $may_create (local.get $flags) (local.get $rest))
    (call $open (local.get $path) (local.get $flags) (local.get $rest)))

  ;; For AT_FDCWD or an absolute path, libc's would go on to `open` with no mode.
  (func (export "openat") (param $folder i32) (param $path i32) (param $flags i32) (param $rest i32) (result i32)
    (call $may_create (local.get $flags) (local.get $rest))
    (if (i32.or (i32.eq (local.get $folder) (i32.const -2)) (i32.eq (i32.load8_u (local.get $path)) (i32.const 0x2f)))
      (then (return (call $open (local.get $path) (local.get $flags) (local.get $rest)))))
    (call $openat (local.get $folder) (local.get $path) (local.get $flags) (local.get $rest)))

  (func (export "mkdir") (param $path i32) (param $mode i32) (result i32)
    (call $create_with (local.get $mode))
    (call $mkdir (local.get $path) (local.get $mode)))

  (func (export "mkdirat") (param $folder i32) (param $path i32) (param $mode i32) (result i32)
    (call $create_with (local.get $mode))
    (call $mkdirat (local.get $folder) (local.get $path) (local.get $mode)))

  ;; Moves the upper half of st_nlink into st_mode.
  (func $with_mode (param $status i32) (param $stat i32) (result i32)
    (if (i32.eqz (local.get $status))
      (then
        (i32.store offset=24 (local.get $stat)
          (i32.or (i32.load offset=24 (local.get $stat)) (i32.load offset=20 (local.get $stat))))
        (i32.store offset=20 (local.get $stat) (i32.const 0))))
    (local.get $status))

  (func (export "fstat") (param $file i32) (param $stat i32) (result i32)
    (call $with_mode (call $fstat (local.get $file) (local.get $stat)) (local.get $stat)))

  (func (export "__wasilibc_nocwd_fstatat") (param $folder i32) (param $path i32) (param $stat i32) (param $flags i32)
    (result i32)
    (local $follows i32)
    (local.set $follows (i32.eqz (i32.and (local.get $flags) (i32.const 1))))
    (if (i32.ne (local.get $follows) (global.get $follows))
      (then (global.set $follows (local.get $follows)) (call $stat_follows (local.get $follows))))
    (call $with_mode
      (call $fstatat (local.get $folder) (local.get $path) (local.get $stat) (local.get $flags))
      (local.get $stat)))

  ;; SQLite

  ;; On WASI it would lock a database by making a folder, which shuts readers out and outlives a run that is stopped.
  (func (export "dotlockIoFinderImpl") (param $path i32) (param $file i32) (result i32)
    (if (result i32) (call $is_legacy)
      (then (call $folder_locking (local.get $path) (local.get $file)))
      (else (call $posix_locking (local.get $path) (local.get $file)))))

  ;; Adds F_GETLK and F_SETLK, under the numbers that SQLite gives them.
  (func (export "fcntl") (param $file i32) (param $command i32) (param $rest i32) (result i32)
    (local $stat i32) (local $lock i32) (local $test i32) (local $state i32)
    (local.set $test (i32.eq (local.get $command) (i32.const 12)))
    (if (i32.eqz (i32.or (local.get $test) (i32.eq (local.get $command) (i32.const 13))))
      (then (return (call $fcntl (local.get $file) (local.get $command) (local.get $rest)))))
    (global.set $stack_pointer (local.tee $stat (i32.sub (global.get $stack_pointer) (i32.const 256))))
    (local.set $state (call $fstat (local.get $file) (local.get $stat)))
    (global.set $stack_pointer (i32.add (local.get $stat) (i32.const 256)))
    (if (local.get $state) (then (return (i32.const -1))))

    (local.set $lock (i32.load (local.get $rest)))
    (local.set $state
      (call $lock_range
        (i64.load offset=8 (local.get $stat))
        (i32.load16_u (local.get $lock))
        (i64.load offset=8 (local.get $lock))
        (i64.load offset=16 (local.get $lock))
        (local.get $test)))
    (if (i32.eqz (local.get $state))
      (then
        (if (local.get $test) (then (i32.store16 (local.get $lock) (i32.const 2))))
        (return (i32.const 0))))
    (if (i32.and (local.get $test) (i32.eq (local.get $state) (i32.const 1))) (then (return (i32.const 0))))
    ;; EAGAIN, or EIO.
    (i32.store (call $errno) (select (i32.const 6) (i32.const 29) (i32.eq (local.get $state) (i32.const 1))))
    (i32.const -1))

  (func (export "sleep-through") (param $function i32) (global.set $sleep (local.get $function)))

  ;; The lock that it waits for may be another thread's.
  (func (export "unixSleep") (param $system i32) (param $microseconds i32) (result i32)
    (local $held i32) (local $time i32)
    (if (i32.eqz (global.get $sleep)) (then (return (call $unixSleep (local.get $system) (local.get $microseconds)))))
    (local.set $held (call $PyGILState_Ensure))
    (if (local.tee $time (call $PyLong_FromLong (local.get $microseconds)))
      (then (call $Py_DecRef (call $PyObject_CallOneArg (global.get $sleep) (local.get $time)))))
    (call $Py_DecRef (local.get $time))
    (call $PyErr_Clear)
    (call $PyGILState_Release (local.get $held))
    (local.get $microseconds))

  ;; CPython 3.14.0's gives no result, so the collector's call of it would trap.
  (func (export "indirect methodcaller_clear") (param $object i32) (result i32)
    (call $methodcaller_clear (local.get $object))
    (i32.const 0)))
