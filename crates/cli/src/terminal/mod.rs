//! Text for a terminal: tables, colour, progress, and making foreign text safe to print.
