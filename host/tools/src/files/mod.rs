//! A folder whose files are read and written through tools.
