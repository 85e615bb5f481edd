//! Early calls, through the library and the real guest.
