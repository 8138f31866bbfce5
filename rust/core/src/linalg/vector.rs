//! Vectors of lanes.

use std::ops::{Deref, DerefMut, Range};

use crate::simd::{Dim, Mask, Real, Storage, as_packets, as_packets_mut, carries_token};

pub(crate) struct Vector<V: Real, D: Dim> {
    storage: D::Row<V>,
    pub d: D,
}

carries_token!(Vector<V, D>);

impl<V: Real, D: Dim> Vector<V, D> {
    /// A vector whose entries are yet to be written.
    #[inline(always)]
    pub fn unset(d: D) -> Self {
        Self { storage: Storage::reserve(d.stride::<V>()), d }
    }

    #[inline(always)]
    pub fn from_fn(d: D, mut entry: impl FnMut(usize) -> V) -> Self {
        let mut vector = Self::unset(d);
        for (i, value) in vector.iter_mut().enumerate() {
            *value = entry(i);
        }
        vector
    }

    #[inline(always)]
    pub fn zeros(d: D) -> Self {
        Self::from_fn(d, |_| V::zero())
    }

    #[inline(always)]
    pub fn copy_of(d: D, values: &[V]) -> Self {
        Self::from_fn(d, |i| values[i])
    }

    #[inline(always)]
    pub fn map(&self, function: impl Fn(V) -> V) -> Self {
        Self::from_fn(
            self.d,
            #[inline(always)]
            |i| function(self[i]),
        )
    }

    #[inline(always)]
    pub fn norm_squared(&self) -> V {
        dot(self, self)
    }

    #[inline(always)]
    pub fn largest(&self) -> V {
        let mut largest = self[0];
        for &value in &self[1..] {
            largest = largest.max(value);
        }
        largest
    }

    #[inline(always)]
    pub fn smallest(&self) -> V {
        least(self)
    }

    /// Takes `other`'s entries in the chosen lanes.
    #[inline(always)]
    pub fn replace(&mut self, lanes: V::Mask, other: &[V]) {
        for (value, &new) in self.iter_mut().zip(other) {
            *value = lanes.select(new, *value);
        }
    }

    #[inline(always)]
    pub fn packets(&self) -> &[V::Packet] {
        as_packets(self.storage.values())
    }

    #[inline(always)]
    pub fn packets_mut(&mut self) -> &mut [V::Packet] {
        as_packets_mut(self.storage.values_mut())
    }
}

impl<V: Real, D: Dim> Deref for Vector<V, D> {
    type Target = [V];

    #[inline(always)]
    fn deref(&self) -> &[V] {
        &self.storage.values()[..self.d.get()]
    }
}

impl<V: Real, D: Dim> DerefMut for Vector<V, D> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [V] {
        &mut self.storage.values_mut()[..self.d.get()]
    }
}

#[inline(always)]
pub(crate) fn sum<V: Real>(indices: Range<usize>, term: impl Fn(usize) -> V) -> V {
    let mut total = V::splat(-0.0);
    for i in indices {
        total += term(i);
    }
    total
}

#[inline(always)]
pub(crate) fn least<V: Real>(values: &[V]) -> V {
    let mut least = values[0];
    for &value in &values[1..] {
        least = least.min(value);
    }
    least
}

/// The inner product over the length of `x`.
#[inline(always)]
pub(crate) fn dot<V: Real>(x: &[V], y: &[V]) -> V {
    let y = &y[..x.len()];
    let mut total = V::splat(-0.0);
    let mut done = 0;
    if V::DENSE {
        // Independent partial sums, which the compiler may keep in one vector.
        let mut partial = [V::zero(); 8];
        for (x, y) in x.as_chunks::<8>().0.iter().zip(y.as_chunks::<8>().0) {
            for k in 0..8 {
                partial[k] = partial[k].add_product(x[k], y[k]);
            }
        }
        total = sum(0..8, |k| partial[k]);
        done = x.len() / 8 * 8;
    }
    for k in done..x.len() {
        total = total.add_product(x[k], y[k]);
    }
    total
}

/// The cross product. Of two rows of a 3×3 matrix, it is the cofactors of the third.
#[inline(always)]
pub(super) fn cross<V: Real>(x: [V; 3], y: [V; 3]) -> [V; 3] {
    [
        (x[1] * y[2]).sub_product(x[2], y[1]),
        (x[2] * y[0]).sub_product(x[0], y[2]),
        (x[0] * y[1]).sub_product(x[1], y[0]),
    ]
}

/// How many entries make a packet.
#[inline(always)]
pub(super) const fn per_packet<V: Real>() -> usize {
    V::Packet::WIDTH / V::WIDTH
}

/// How many packets cover `len` entries.
#[inline(always)]
pub(super) fn packet_count<V: Real>(len: usize) -> usize {
    len.div_ceil(per_packet::<V>())
}
