//! What can go wrong.

use std::fmt::Debug;

/// The result of a fallible call.
pub type Result<T> = std::result::Result<T, Error>;

/// Why a call gave no result.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// An argument holds Gaussians that are not valid.
    #[error("{argument}[{index}] {defect} ({count} of {total} are invalid); {remedy}")]
    InvalidGaussian {
        /// The name of the argument.
        argument: &'static str,
        /// The first invalid Gaussian.
        index: usize,
        /// How many are invalid.
        count: usize,
        /// How many there are.
        total: usize,
        /// What is wrong with the first.
        defect: Defect,
        /// What to do about it.
        remedy: &'static str,
    },
    /// A size, count, weight or name is not what the call needs.
    #[error("{0}")]
    InvalidArgument(String),
    /// An iteration reached its cap.
    #[error("{iteration} did not converge")]
    #[non_exhaustive]
    NotConverged {
        /// What it was to find.
        iteration: String,
        /// If one pair is to blame, the index of each of its Gaussians in their arguments.
        pair: Option<(usize, usize)>,
    },
    /// The answer does not exist, or double precision cannot hold it.
    #[error("{message}")]
    #[non_exhaustive]
    OutOfRange {
        /// What is out of range.
        message: String,
        /// If one pair is to blame, the index of each of its Gaussians in their arguments.
        pair: Option<(usize, usize)>,
    },
    /// An allocation failed.
    #[error("cannot allocate {bytes} bytes")]
    OutOfMemory {
        /// The size of the request.
        bytes: usize,
    },
    /// The [`Runtime`](crate::Runtime)'s observer asked for the call to stop.
    #[error("the call was interrupted")]
    Interrupted,
}

impl Error {
    pub(crate) fn argument(message: impl Into<String>) -> Self {
        Self::InvalidArgument(message.into())
    }

    pub(crate) fn not_converged(iteration: impl Into<String>) -> Self {
        Self::NotConverged { iteration: iteration.into(), pair: None }
    }

    pub(crate) fn out_of_range(message: impl Into<String>) -> Self {
        Self::OutOfRange { message: message.into(), pair: None }
    }

    /// The error of a pair that has no result. `label` is how the message names it.
    pub(crate) fn of_pair(unconverged: Option<&str>, label: impl Debug, pair: (usize, usize)) -> Self {
        match unconverged {
            Some(iteration) => Self::not_converged(format!("{iteration} of pair {label:?}")),
            None => Self::out_of_range(format!("pair {label:?} is too far apart for double precision")),
        }
        .blaming(pair)
    }

    pub(crate) fn blaming(mut self, blamed: (usize, usize)) -> Self {
        if let Self::NotConverged { pair, .. } | Self::OutOfRange { pair, .. } = &mut self {
            *pair = Some(blamed);
        }
        self
    }
}

/// Ends the running job with an error, without the noise of a panic.
pub(crate) fn abandon(error: Error) -> ! {
    if cfg!(panic = "abort") {
        eprintln!("gaussgeo: {error}. Under panic = \"abort\" a call cannot return this error, so the process ends.");
        std::process::abort();
    }
    std::panic::resume_unwind(Box::new(error))
}

/// Returns [`Error::InvalidArgument`] with the message unless the condition holds.
macro_rules! require {
    ($condition:expr, $($message:tt)*) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::Error::argument(format!($($message)*)));
        }
    };
}
pub(crate) use require;

pub(crate) fn require_not_negative(name: &str, value: f64) -> Result<()> {
    require!((0.0..f64::INFINITY).contains(&value), "expected a finite {name} that is not negative, not {value}");
    Ok(())
}

/// What makes a Gaussian invalid.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Defect {
    /// The mean holds NaN or an infinity.
    #[error("has a mean that is NaN or infinite")]
    NonFiniteMean,
    /// The matrix holds NaN or an infinity.
    #[error("has a matrix entry that is NaN or infinite")]
    NonFiniteMatrix,
    /// A [root](crate::Form::Root) holds NaN or an infinity, as that of a splat with a zero quaternion does.
    #[error("has a zero quaternion, or a rotation, scale or factor that is NaN or infinite")]
    NonFiniteRoot,
    /// The triangles of the matrix differ by more than single-precision rounding.
    #[error("has a matrix that is not symmetric")]
    Asymmetric,
    /// A Cholesky factor has entries above its diagonal.
    #[error("has a factor that is not lower triangular")]
    NotTriangular,
    /// The matrix has a clearly negative eigenvalue.
    #[error("has an indefinite matrix, which is not positive definite")]
    Indefinite,
    /// The matrix is singular to working precision.
    #[error("has a singular matrix, which is not positive definite")]
    Singular,
    /// The matrix came in single precision, and is singular to that.
    #[error("has a matrix that is singular to the precision of float32, and so not positive definite")]
    SingularInSingle,
    /// The matrix came in half precision, and is singular to that.
    #[error("has a matrix that is singular to the precision of float16, and so not positive definite")]
    SingularInHalf,
    /// Every entry of the matrix is zero.
    #[error("has a matrix of zeros, which is singular and not positive definite")]
    Zero,
    /// A variance is beyond 1e±290.
    #[error("has a variance beyond the range 1e-290 to 1e290")]
    Magnitude,
}

/// The remedy for a defect, naming the functions that have this prefix.
macro_rules! remedy {
    ($defect:expr, $prefix:literal) => {
        match $defect {
            Defect::NonFiniteMean | Defect::NonFiniteMatrix | Defect::NonFiniteRoot => {
                concat!("drop them with ", $prefix, "is_valid()")
            }
            Defect::Asymmetric => "if it is meant to be symmetric, average it with its transpose",
            Defect::NotTriangular => "transpose an upper triangular factor",
            Defect::Indefinite | Defect::Singular | Defect::SingularInSingle | Defect::SingularInHalf => {
                concat!("repair them with ", $prefix, "regularized(), or drop them with ", $prefix, "is_valid()")
            }
            Defect::Zero => concat!(
                "if zeros mean no data, as in an image's background, drop them with ",
                $prefix,
                "is_valid(); ",
                "otherwise repair them with ",
                $prefix,
                "regularized()"
            ),
            Defect::Magnitude => "change the units",
        }
    };
}

impl Defect {
    /// What to do about it in a batch of Gaussians.
    pub fn remedy(self) -> &'static str {
        remedy!(self, "")
    }

    pub(crate) fn remedy_for_plain_matrices(self) -> &'static str {
        remedy!(self, "spd.")
    }
}

/// Parses and prints an enum by the names in its `ALL` table.
macro_rules! named {
    ($type:ident, $kind:literal, $($variant:ident $name:literal),*) => {
        impl $type {
            #[doc = concat!("Every ", $kind, ".")]
            pub const ALL: &'static [Self] = &[$(Self::$variant),*];

            /// The name that [`str::parse`] takes.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name),*
                }
            }
        }

        impl std::str::FromStr for $type {
            type Err = $crate::Error;

            fn from_str(name: &str) -> $crate::Result<Self> {
                Self::ALL.iter().copied().find(|known| known.name() == name).ok_or_else(|| {
                    let expected = [$($name),*].join(", ");
                    $crate::Error::argument(format!("unknown {} '{name}'; expected one of {expected}", $kind))
                })
            }
        }

        impl std::fmt::Display for $type {
            fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                formatter.write_str(self.name())
            }
        }
    };
}
pub(crate) use named;
