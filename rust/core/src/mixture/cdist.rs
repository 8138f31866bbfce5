//! Distances between all pairs of two collections of mixtures, each of which is first scaled to a total weight of 1.

use std::f64::consts::PI;
use std::ops::Range;

use super::model::Mixture;
use super::pool::{Pool, Side, Tables, halve_covariances, subtract_largest};
use super::transport::Transport;
use crate::batch::{Strip, tiles};
use crate::error::require;
use crate::linalg::all_finite;
use crate::runtime::{for_each, foresee, map};
use crate::simd::Pooled;
use crate::{Error, Metric, Result, Runtime, memory};

/// A task compares mixtures with about so many components in all, as rows and as columns.
const TASK_SHAPE: (usize, usize) = (32, 512);

/// How two mixtures p = Σ αᵢpᵢ and q = Σ βⱼqⱼ are compared.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Comparison {
    /// √(min Σ πᵢⱼ·metric(pᵢ, qⱼ)²) over the plans π with the marginals α and β. Under [`Metric::Wasserstein`] it is the
    /// MW₂ of Delon and Desolneux (2020).
    Transport(Metric),
    /// Σᵢ αᵢ log(Σₖ αₖ exp(−KL(pᵢ‖pₖ)) / Σⱼ βⱼ exp(−KL(pᵢ‖qⱼ))), by which Hershey and Olsen (2007) approximate KL(p‖q).
    /// It can be negative.
    VariationalKl,
    /// ∫(p − q)²
    Ise,
    /// −log(∫pq / √(∫p² ∫q²))
    CauchySchwarz,
}

impl Default for Comparison {
    fn default() -> Self {
        Self::Transport(Metric::Wasserstein)
    }
}

impl Comparison {
    /// By the names that Python uses. Only "transport" takes another metric than the default.
    pub fn parse(kind: &str, metric: Metric) -> Result<Self> {
        let comparison = match kind {
            "transport" => return Ok(Self::Transport(metric)),
            "variational_kl" => Self::VariationalKl,
            "ise" => Self::Ise,
            "cauchy_schwarz" => Self::CauchySchwarz,
            _ => {
                let expected = "transport, variational_kl, ise, cauchy_schwarz";
                return Err(Error::argument(format!("unknown kind '{kind}'; expected one of {expected}")));
            }
        };
        require!(metric == Metric::Wasserstein, "expected no metric for {kind}, as only transport takes one");
        Ok(comparison)
    }
}

/// The row-major `a.len() × b.len()` matrix of the distances from each mixture of `a` to each of `b`.
///
/// ```
/// use gaussgeo::{Comparison, Gaussians, Mixture, Runtime, mixture_cdist};
///
/// let p = Mixture::new(&[1.0, 1.0], Gaussians::new(1, &[0.0, 10.0], &[1.0])?)?;
/// let q = Mixture::new(&[3.0, 1.0], Gaussians::new(1, &[0.0, 10.0], &[1.0])?)?;
/// assert_eq!(mixture_cdist(&[p.clone()], &[p, q], Comparison::default(), &Runtime::new())?, [0.0, 5.0]);
/// # Ok::<(), gaussgeo::Error>(())
/// ```
///
/// # Errors
/// The index of an [`Error::InvalidGaussian`] counts through the components of all the mixtures of its argument.
pub fn mixture_cdist(a: &[Mixture], b: &[Mixture], comparison: Comparison, runtime: &Runtime) -> Result<Vec<f64>> {
    for (mixtures, name) in [(a, "a"), (b, "b")] {
        for (number, mixture) in mixtures.iter().enumerate() {
            mixture.require_weight(format_args!("{name}[{number}]"))?;
        }
    }
    if a.is_empty() || b.is_empty() {
        return Ok(Vec::new());
    }
    runtime.run(|| compare([(a, "a"), (b, "b")], comparison, runtime))
}

/// Each side has a mixture, and each mixture has weight.
pub(super) fn compare(sides: [Side; 2], comparison: Comparison, runtime: &Runtime) -> Result<Vec<f64>> {
    let pool = match comparison {
        Comparison::Transport(metric) => Pool::new(sides, metric, |all| all, runtime),
        Comparison::VariationalKl => Pool::new(sides, Metric::Kl, |all| all, runtime),
        Comparison::Ise | Comparison::CauchySchwarz => {
            Pool::new(sides, Metric::Bhattacharyya, halve_covariances, runtime)
        }
    }?;
    let pairs = Pairs { tables: pool.tables(), sides };
    foresee(pool.components(pairs.first()).len().saturating_mul(pool.components(pairs.second()).len()));
    let values = match comparison {
        Comparison::Transport(_) => pairs.transport(),
        Comparison::VariationalKl => pairs.variational_kl(),
        Comparison::Ise => pairs.of_log_products(squared_error),
        Comparison::CauchySchwarz => pairs.of_log_products(|pp, qq, pq| (pp.midpoint(qq) - pq).max(0.0)),
    }?;
    if all_finite(&values) {
        return Ok(values);
    }
    let what = if comparison == Comparison::Ise { "the squared error" } else { "a distance between mixtures" };
    Err(Error::out_of_range(format!("{what} overflows")))
}

/// ∫(p − q)², from the logarithms of ∫p², ∫q² and ∫pq. Those may overflow where it does not.
fn squared_error(pp: f64, qq: f64, pq: f64) -> f64 {
    let unit = pp.max(qq);
    let error = (pp - unit).exp() + (qq - unit).exp() - 2.0 * (pq - unit).exp();
    (error.max(0.0).ln() + unit).exp()
}

struct Pairs<'a> {
    tables: Tables<'a>,
    sides: [Side<'a>; 2],
}

impl Pairs<'_> {
    /// The numbers that the first side's mixtures have in the pool.
    fn first(&self) -> Range<usize> {
        0..self.sides[0].0.len()
    }

    fn second(&self) -> Range<usize> {
        self.first().end..self.first().end + self.sides[1].0.len()
    }

    fn components(&self, mixture: usize) -> Range<usize> {
        self.tables.pool.components(mixture..mixture + 1)
    }

    /// A value for each component of the pool.
    fn each_component(&self, value: impl Fn(&Mixture, usize) -> f64) -> Vec<f64> {
        let value = &value;
        let mixtures = self.sides.iter().flat_map(|side| side.0);
        memory::collect(mixtures.flat_map(|mixture| (0..mixture.len()).map(move |index| value(mixture, index))))
    }

    /// The result, which `fill` makes a tile at a time, given the mixtures of its rows and of its columns.
    fn by_tiles(
        &self,
        fill: impl Fn(Range<usize>, Range<usize>, &mut [Strip]) -> Result<()> + Sync,
    ) -> Result<Vec<f64>> {
        let (first, second) = (self.first(), self.second());
        let holding = |components: usize, mixtures: &Range<usize>| {
            (components * mixtures.len()).div_ceil(self.tables.pool.components(mixtures.clone()).len())
        };
        let (height, width) = (holding(TASK_SHAPE.0, &first), holding(TASK_SHAPE.1, &second));
        let mut values = memory::zeros(first.len().saturating_mul(second.len()));
        for_each(tiles(Strip::rows(&mut values, second.len()), height, width), |mut strips| {
            let rows = strips[0].row..strips[0].row + strips.len();
            let columns = second.start + strips[0].first_column..second.start + strips[0].end_column();
            fill(rows, columns, &mut strips)
        })?;
        Ok(values)
    }

    fn transport(&self) -> Result<Vec<f64>> {
        let shares = self.each_component(|mixture, index| mixture.share(index));
        self.by_tiles(|first, second, strips| {
            let [rows, columns] = [first, second.clone()].map(|mixtures| self.tables.pool.components(mixtures));
            let mut table = Pooled::doubles(rows.len().saturating_mul(columns.len()));
            self.tables.fill(rows.clone(), columns.clone(), &mut table)?;
            let mut transport = Transport::default();
            for strip in strips {
                let from = self.components(strip.row);
                for (value, to) in strip.out.iter_mut().zip(second.clone().map(|q| self.components(q))) {
                    let corner = &table[(from.start - rows.start) * columns.len() + (to.start - columns.start)..];
                    let distances = |row: usize| &corner[row * columns.len()..][..to.len()];
                    transport.solve(&shares[from.clone()], &shares[to.clone()], distances);
                    *value = transport.distance();
                }
            }
            Ok(())
        })
    }

    /// For each pair, `value(p, q, sums)`, given the [log sums](Tables::log_sums) of p's components over q.
    fn of_log_sums(&self, logs: &[f64], value: impl Fn(usize, usize, &mut [f64]) -> f64 + Sync) -> Result<Vec<f64>> {
        self.by_tiles(|first, second, strips| {
            let rows = self.tables.pool.components(first);
            let table = self.tables.log_sums(rows.clone(), second.clone(), logs)?;
            for strip in strips {
                let own = self.components(strip.row);
                let mut sums = memory::zeros::<f64>(own.len());
                for (column, out) in strip.out.iter_mut().enumerate() {
                    let entries = table[(own.start - rows.start) * second.len() + column..].iter();
                    sums.iter_mut().zip(entries.step_by(second.len())).for_each(|(sum, &entry)| *sum = entry);
                    *out = value(strip.row, second.start + column, &mut sums);
                }
            }
            Ok(())
        })
    }

    /// The log sums of each of these mixtures' components over that mixture itself.
    fn own_log_sums(&self, mixtures: Range<usize>, logs: &[f64]) -> Result<Vec<Vec<f64>>> {
        foresee(mixtures.clone().map(|p| self.components(p).len().pow(2)).sum());
        map(mixtures, |p| self.tables.log_sums(self.components(p), p..p + 1, logs))
    }

    fn variational_kl(&self) -> Result<Vec<f64>> {
        let shares = self.each_component(|mixture, index| mixture.share(index));
        let logs = self.each_component(|mixture, index| mixture.log_share(index));
        let own = self.own_log_sums(self.first(), &logs)?;
        self.of_log_sums(&logs, |p, _, sums| {
            let terms = shares[self.components(p)].iter().zip(&own[p]).zip(sums);
            terms.fold(0.0, |total, ((share, own), other)| total + share * (own - *other))
        })
    }

    /// For each pair, a function of the logarithms of ∫p², ∫q² and ∫pq.
    ///
    /// With both covariances halved, log ∫N₀N₁ = −Bhattacharyya − ¼(log det Σ₀ + log det Σ₁) − (d/2) log 8π.
    fn of_log_products(&self, value: impl Fn(f64, f64, f64) -> f64 + Sync) -> Result<Vec<f64>> {
        let constant = 0.5 * self.sides[0].0[0].dim() as f64 * (8.0 * PI).ln();
        let mut logs = self.each_component(|mixture, index| mixture.log_share(index));
        logs.iter_mut().enumerate().for_each(|(place, log)| *log -= 0.5 * self.tables.pool.half_log_det(place));
        let log_product = |p: usize, sums: &mut [f64]| {
            sums.iter_mut().zip(&logs[self.components(p)]).for_each(|(sum, log)| *sum += log);
            subtract_largest(sums) + sums.iter().map(|sum| sum.exp()).sum::<f64>().ln() - constant
        };
        let own = self.own_log_sums(0..self.second().end, &logs)?;
        let squares = memory::collect(own.into_iter().enumerate().map(|(p, mut sums)| log_product(p, &mut sums)));
        self.of_log_sums(&logs, |p, q, sums| value(squares[p], squares[q], log_product(p, sums)))
    }
}
