//! Gives the shared library the versioned name under which CMake installs it.

use std::env;

fn main() {
    // Before 1.0, a minor release may change the binary interface.
    let version = concat!(env!("CARGO_PKG_VERSION_MAJOR"), ".", env!("CARGO_PKG_VERSION_MINOR"));
    let target_is = |key, value| env::var(key).is_ok_and(|found| found == value);
    if target_is("CARGO_CFG_TARGET_VENDOR", "apple") {
        println!("cargo::rustc-link-arg-cdylib=-Wl,-install_name,@rpath/libkarush.{version}.dylib");
    } else if target_is("CARGO_CFG_TARGET_FAMILY", "unix") {
        println!("cargo::rustc-link-arg-cdylib=-Wl,-soname,libkarush.so.{version}");
    }
    println!("cargo::rerun-if-changed=build.rs");
}
