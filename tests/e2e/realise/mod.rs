//! Tests of realise.
