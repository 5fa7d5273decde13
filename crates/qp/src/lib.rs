//! Convex quadratic programming.
