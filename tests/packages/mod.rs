//! numpy and pandas in the guest.
