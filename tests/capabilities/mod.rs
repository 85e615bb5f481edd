//! Files, Git and mail, through the real binary.
