//! Turns a request into a concrete graph, or into the reason why there is none.
