//! The native backend of framemill: threads, time and files. Games use it through `framemill`.
