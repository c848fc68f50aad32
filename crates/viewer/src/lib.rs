//! The local web page of tracesift and its JSON API.
