//! Pysolate's built-in capabilities
