//! Says which instruction sets get kernels: all that the target may have or, under `this-cpu`, only this machine's best.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!(r#"cargo::rustc-check-cfg=cfg(kernels, values("baseline", "avx2", "avx512"))"#);
    let levels = if cfg!(feature = "this-cpu") { &[best_level()][..] } else { &["baseline", "avx2", "avx512"] };
    for level in levels {
        println!(r#"cargo::rustc-cfg=kernels="{level}""#);
    }
}

fn best_level() -> &'static str {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx512vbmi2") {
        return "avx512";
    } else if is_x86_feature_detected!("avx2") {
        return "avx2";
    }
    "baseline"
}
