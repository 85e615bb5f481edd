//! The bindings that `wit/guest.wit` generates.

#![allow(missing_docs, clippy::too_many_arguments, reason = "they follow the WIT")]

wasmtime::component::bindgen!({
    path: "../../wit",
    world: "guest",
    imports: {
        "pysolate:guest/plm.materialize": async | trappable,
        "pysolate:guest/plm.await-any": async | trappable,
        "pysolate:guest/plm.call": async | trappable,
        "pysolate:guest/plm.linearize": async | trappable,
        "pysolate:guest/arrays.offer": async,
        "pysolate:guest/arrays.claim": async,
        "pysolate:guest/hints.ask": trappable,
        "pysolate:guest/hints.reach": trappable,
        "pysolate:guest/process.display": async | trappable,
        "pysolate:guest/process.exit": trappable,
        "pysolate:guest/process.tick": async | trappable,
        "pysolate:guest/process.processor-time": trappable,
        "pysolate:guest/process.reserve-stack": async | trappable,
        "pysolate:guest/files.set-mode": trappable,
        "pysolate:guest/files.lock-range": trappable,
    },
    exports: { default: async },
});
