//! Cholesky's factorisation without its square roots, a panel of columns at a time.

use super::dense;
use super::matrix::{Matrix, View};
use super::product::tile;
use super::table::Table;
use super::triangular::solve_lower;
use super::vector::{Vector, packet_count};
use crate::simd::{Dim, Mask, Real, Strided, as_entries_mut, as_packets};

/// Beyond this size, faer's blocked factorisation is the faster.
pub(super) const BLOCKED_BEYOND: usize = 448;

/// Overwrites the lower half of `t` with T, where A = TP⁻¹Tᵀ and the pivots P are T's diagonal, and `y` with PT⁻¹y.
/// A is the sum of the two `terms` if there are any, and otherwise `t` itself.
///
/// Returns the reciprocals of the pivots, which are NaN from the first that is not positive.
#[inline(always)]
pub(crate) fn eliminate<V: Real, D: Dim>(
    t: &mut Matrix<V, D>,
    terms: Option<[View<V, D>; 2]>,
    y: Option<&mut Vector<V, D>>,
) -> Vector<V, D> {
    let d = t.d;
    if const { V::DENSE } && d.get() > BLOCKED_BEYOND {
        return eliminate_large(t, terms, y);
    }
    let mut reciprocals = Vector::<V, D>::unset(d);
    let mut table = Table::unset(d);
    let y = y.map(|y| as_entries_mut::<V>(y.packets_mut()));
    let mut work = Elimination { d, t: t.values_mut(), terms, y, reciprocals: reciprocals.packets_mut() };
    if const { D::FIXED } {
        d.each(
            #[inline(always)]
            |j| work.panel::<1, 1>(j, table.rows()),
        );
    } else {
        work.panels::<3>(&mut table);
    }
    reciprocals
}

#[inline(always)]
fn eliminate_large<V: Real, D: Dim>(
    t: &mut Matrix<V, D>,
    terms: Option<[View<V, D>; 2]>,
    y: Option<&mut Vector<V, D>>,
) -> Vector<V, D> {
    if let Some([first, second]) = terms {
        *t = Matrix::lower_from_fn(t.d, |i, j| first[(i, j)] + second[(i, j)]);
    }
    let definite = V::Mask::splat(dense::cholesky(t));
    let roots = Vector::from_fn(t.d, |i| t[(i, i)]);
    if let Some(y) = y {
        solve_lower(t, y);
        y.iter_mut().zip(roots.iter()).for_each(|(y, &root)| *y *= root);
    }
    t.update(|_, j, entry| entry * roots[j]);
    roots.map(|root| root.square().recip().only_if(definite))
}

struct Elimination<'a, V: Real, D: Dim> {
    d: D,
    t: &'a mut [V],
    terms: Option<[View<'a, V, D>; 2]>,
    y: Option<&'a mut [V]>,
    /// Those that are yet to come are zero, which keeps a dense row's last packet clean.
    reciprocals: &'a mut [V::Packet],
}

impl<V: Real, D: Dim> Elimination<'_, V, D> {
    /// The narrow panel comes first, where there is least to do.
    #[inline(always)]
    fn panels<const SIZE: usize>(&mut self, table: &mut Table<V, D>) {
        let n = self.d.get();
        match n % SIZE {
            1 => self.panel::<1, SIZE>(0, table.rows()),
            2 => self.panel::<2, SIZE>(0, table.rows()),
            _ => {}
        }
        for panel in 0..n / SIZE {
            self.panel::<SIZE, SIZE>(n % SIZE + panel * SIZE, table.rows());
        }
    }

    /// Finishes the `WIDTH` columns from `j`, `ROWS` rows at a time. The multipliers are the rows of TP⁻¹.
    #[inline(always)]
    fn panel<const WIDTH: usize, const ROWS: usize>(&mut self, j: usize, multipliers: &mut [[V::Packet; WIDTH]]) {
        let d = self.d;
        let count = packet_count::<V>(j);
        let rows = self.finished::<WIDTH>(j, count);
        let multipliers = &mut multipliers[..count];
        for (k, (multipliers, &reciprocal)) in multipliers.iter_mut().zip(&self.reciprocals[..count]).enumerate() {
            for (c, multiplier) in multipliers.iter_mut().enumerate() {
                *multiplier = rows.get(c, k) * reciprocal;
            }
        }
        let before = Strided::new(multipliers.as_flattened(), 0, (1, WIDTH), count);

        let mut corner = self.remainder::<WIDTH, WIDTH>(j, j, before);
        let mut within = [[V::zero(); WIDTH]; WIDTH];
        let reciprocals = &mut as_entries_mut::<V>(self.reciprocals)[j..][..WIDTH];
        for c in 0..WIDTH {
            let pivot = corner[c][c];
            reciprocals[c] = pivot.recip().only_if(pivot.gt(0.0));
            for i in c + 1..WIDTH {
                within[i][c] = corner[i][c] * reciprocals[c];
                for e in c + 1..=i {
                    corner[i][e] = corner[i][e].sub_product(corner[i][c], within[e][c]);
                }
            }
            self.t[(j + c) * d.stride::<V>() + j..][..=c].copy_from_slice(&corner[c][..=c]);
        }

        D::each_below(
            (d.get() - j - WIDTH) / ROWS,
            #[inline(always)]
            |group| self.finish_rows::<ROWS, WIDTH>(j + WIDTH + group * ROWS, j, before, &within),
        );
        if let Some(y) = &mut self.y {
            let [totals] = tile(Strided::<_, 1>::new(as_packets(y), 0, (0, 1), count), before, |packet| packet);
            let y = &mut y[j..][..WIDTH];
            let mut rest = [V::zero(); WIDTH];
            for c in 0..WIDTH {
                rest[c] = y[c] - V::total(totals[c]);
            }
            y.copy_from_slice(&finish(rest, &within));
        }
    }

    #[inline(always)]
    fn finish_rows<const ROWS: usize, const WIDTH: usize>(
        &mut self,
        i: usize,
        j: usize,
        before: Strided<V::Packet, WIDTH>,
        within: &[[V; WIDTH]; WIDTH],
    ) {
        let rest = self.remainder::<ROWS, WIDTH>(i, j, before);
        let stride = self.d.stride::<V>();
        let rows = &mut self.t[i * stride..][..ROWS * stride];
        for (r, &row) in rest.iter().enumerate() {
            rows[r * stride + j..][..WIDTH].copy_from_slice(&finish(row, within));
        }
    }

    /// The first `count` packets of the rows of T from `i`.
    #[inline(always)]
    fn finished<const ROWS: usize>(&self, i: usize, count: usize) -> Strided<'_, V::Packet, ROWS> {
        let stride = packet_count::<V>(self.d.stride::<V>());
        Strided::new(&as_packets(self.t)[i * stride..][..ROWS * stride], 0, (stride, 1), count)
    }

    /// A tile of A, less what the columns before `j` account for.
    #[inline(always)]
    fn remainder<const ROWS: usize, const WIDTH: usize>(
        &self,
        i: usize,
        j: usize,
        before: Strided<V::Packet, WIDTH>,
    ) -> [[V; WIDTH]; ROWS] {
        let totals = tile(self.finished::<ROWS>(i, before.len()), before, |packet| packet);
        let stride = self.d.stride::<V>();
        let mut rest = [[V::zero(); WIDTH]; ROWS];
        // With the rows cut out first, the other bounds checks are the same for every tile of a panel.
        let rows = i * stride..(i + ROWS) * stride;
        let part = |values| Strided::<V, ROWS>::new(values, j, (stride, 1), WIDTH);
        let (first, second) = match self.terms {
            Some([first, second]) => (part(&first.values[rows.clone()]), Some(part(&second.values[rows]))),
            None => (part(&self.t[rows]), None),
        };
        for r in 0..ROWS {
            for c in 0..WIDTH {
                let entry =
                    if let Some(second) = second { first.get(r, c) + second.get(r, c) } else { first.get(r, c) };
                rest[r][c] = entry - V::total(totals[r][c]);
            }
        }
        rest
    }
}

/// Takes from each entry of a row what the panel's columns before it account for.
#[inline(always)]
fn finish<V: Real, const WIDTH: usize>(mut row: [V; WIDTH], within: &[[V; WIDTH]; WIDTH]) -> [V; WIDTH] {
    for c in 1..WIDTH {
        for e in 0..c {
            row[c] = row[c].sub_product(row[e], within[c][e]);
        }
    }
    row
}
