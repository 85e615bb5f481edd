//! Keeps wasmtime's handlers for a guest's crash ahead of those that the process installs later.
//!
//! A later handler, such as Python's `faulthandler`, would take a guest's crash for the process's own, and end it.
//! Invariant: a fault that is no guest's still goes to the handler that would have had it.

use std::cell::Cell;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicPtr, Ordering};
use std::{mem, ptr};

use libc::{c_int, c_void, sigaction, siginfo_t};

/// On macOS, wasmtime takes faults through Mach ports, before they become signals.
const SIGNALS: &[c_int] = if cfg!(target_os = "macos") { &[] } else { &[libc::SIGSEGV, libc::SIGILL, libc::SIGFPE] };

type Handler = unsafe extern "C" fn(c_int, *mut siginfo_t, *mut c_void);

/// For each signal, the handler from before wasmtime's, wasmtime's, and the last one that displaced that.
static EARLIER: OnceLock<Vec<sigaction>> = OnceLock::new();
static WASMTIME: OnceLock<Vec<sigaction>> = OnceLock::new();
static LATER: [AtomicPtr<sigaction>; 3] = [const { AtomicPtr::new(ptr::null_mut()) }; 3];

thread_local! {
    /// How often a fault has come to [`front`], which a later handler may pass it back to, and whether that has had it.
    static VISITS: Cell<(u32, bool)> = const { Cell::new((0, false)) };
}

/// Makes an engine, of which the first installs wasmtime's handlers.
pub(crate) fn around<T, E>(make_engine: impl FnOnce() -> Result<T, E>) -> Result<T, E> {
    EARLIER.get_or_init(|| SIGNALS.iter().map(|signal| replace(*signal, Some(back))).collect());
    let engine = make_engine()?;
    WASMTIME.get_or_init(|| SIGNALS.iter().map(|signal| replace(*signal, None)).collect());
    Ok(engine)
}

/// Called each time before a guest runs, and before it gets a tool's answer.
pub(crate) fn reassert() {
    for ((signal, wasmtime), later) in SIGNALS.iter().zip(WASMTIME.get().into_iter().flatten()).zip(&LATER) {
        let is_ours =
            |action: &sigaction| [wasmtime.sa_sigaction, front as Handler as usize].contains(&action.sa_sigaction);
        if !is_ours(&replace(*signal, None)) {
            let displaced = replace(*signal, Some(front));
            // It is never freed, since a signal may be using it.
            if !is_ours(&displaced) {
                later.store(Box::into_raw(displaced.into()), Ordering::Release);
            }
        }
    }
}

/// Gives the present action, and installs `handler` if there is one.
fn replace(signal: c_int, handler: Option<Handler>) -> sigaction {
    // SAFETY: all zeros is a valid `sigaction`, with an empty mask. Both pointers are to live values or null, and the
    // handlers here call only what a signal handler may.
    unsafe {
        let (mut new, mut old): (sigaction, sigaction) = mem::zeroed();
        new.sa_flags = libc::SA_SIGINFO | libc::SA_NODEFER | libc::SA_ONSTACK;
        new.sa_sigaction = handler.map_or(0, |handler| handler as usize);
        libc::sigaction(signal, if handler.is_some() { &raw const new } else { ptr::null() }, &raw mut old);
        old
    }
}

fn position(signal: c_int) -> usize {
    SIGNALS.iter().position(|known| *known == signal).unwrap_or(0)
}

/// Stands in for wasmtime's handler once that has been displaced. A handler that leaves puts wasmtime's own back.
unsafe extern "C" fn front(signal: c_int, info: *mut siginfo_t, context: *mut c_void) {
    let (visits, passed_on) = VISITS.get();
    VISITS.set((visits + 1, passed_on));
    if let Some(wasmtime) = WASMTIME.get() {
        // SAFETY: these are the system's arguments, for a handler of this signal.
        unsafe { deliver(&wasmtime[position(signal)], signal, info, context) }
    }
    VISITS.set((visits, passed_on));
}

/// Gets the faults that wasmtime finds to be no guest's.
unsafe extern "C" fn back(signal: c_int, info: *mut siginfo_t, context: *mut c_void) {
    let (visits, passed_on) = VISITS.get();
    // SAFETY: the pointer is null, or came from a box that is never freed.
    let later = unsafe { LATER[position(signal)].load(Ordering::Acquire).as_ref() };
    let earlier = EARLIER.get().map(|earlier| earlier[position(signal)]);
    let action = match (later.copied(), earlier) {
        (Some(later), _) if visits > 0 && !passed_on => Some(later),
        // One handler that was installed twice has had its turn.
        (Some(later), Some(earlier)) if passed_on && later.sa_sigaction == earlier.sa_sigaction => {
            Some(sigaction { sa_sigaction: libc::SIG_DFL, ..earlier })
        }
        _ => earlier,
    };
    VISITS.set((visits, true));
    if let Some(action) = action {
        // SAFETY: these are the system's arguments, for a handler of this signal.
        unsafe { deliver(&action, signal, info, context) }
    }
    VISITS.set((visits, passed_on));
}

/// # Safety
///
/// It must be called from a handler of `signal`, with that handler's arguments and an action that was installed for it.
unsafe fn deliver(action: &sigaction, signal: c_int, info: *mut siginfo_t, context: *mut c_void) {
    // SAFETY: the flags tell the handler's signature, and the two special values are not called.
    unsafe {
        match action.sa_sigaction {
            libc::SIG_DFL | libc::SIG_IGN => {
                libc::sigaction(signal, action, ptr::null_mut());
                libc::raise(signal);
            }
            handler if action.sa_flags & libc::SA_SIGINFO != 0 => {
                mem::transmute::<usize, Handler>(handler)(signal, info, context)
            }
            handler => mem::transmute::<usize, extern "C" fn(c_int)>(handler)(signal),
        }
    }
}
