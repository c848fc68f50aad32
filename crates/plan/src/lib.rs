//! What to record, resolved from options, provider strings and .wprp profiles.
