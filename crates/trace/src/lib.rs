//! The trace model of tracesift, its trackers and the .sift file.
