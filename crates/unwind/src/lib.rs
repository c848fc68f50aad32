//! Unwinds copied stacks from ELF unwind tables.
