//! Why a graph is as it is.
