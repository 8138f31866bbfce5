//! Records as a stage sees them, one in each lane, and the macro that defines them.

use std::marker::PhantomData;

use super::field::{Field, Kind, Layout, Record};
use super::parts::Part;
use crate::simd::{Dim, Real};

/// Defines a record by its fields, each with a type from [`parts`](super::parts).
///
/// A field `mean` gives `Name::mean()`, by which a [`Lane`](super::Lane) scatters and gathers it, and a method `mean`
/// on [`In`] and on [`Out`].
macro_rules! record {
    (
        $(#[$doc:meta])*
        $visibility:vis struct $Name:ident {
            $($(#[$field_doc:meta])* $field:ident: $Part:ident $(<$len:tt>)?),+ $(,)?
        }
    ) => {
        $(#[$doc])*
        $visibility struct $Name;

        #[allow(dead_code, reason = "a field is seldom reached in all three ways")]
        const _: () = {
            use $crate::simd::{Dim, Real};
            use $crate::stage::parts::{self, Part};
            use $crate::stage::{Field, In, Kind, Out, Record};

            #[expect(non_camel_case_types)]
            enum Place { $($field),+ }

            impl Record for $Name {
                const KINDS: &'static [Kind] = &[$(<parts::$Part $(<$len>)?>::KIND),+];
            }

            #[allow(clippy::self_named_constructors)]
            impl $Name {$(
                $(#[$field_doc])*
                #[inline(always)]
                pub fn $field() -> Field<Self> {
                    const { Field::at(Place::$field as usize) }
                }
            )+}

            impl<'a, V: Real, D: Dim> In<'a, $Name, V, D> {$(
                $(#[$field_doc])*
                #[inline(always)]
                pub fn $field(self) -> <parts::$Part $(<$len>)? as Part>::Read<'a, V, D> {
                    self.read::<parts::$Part $(<$len>)?>($Name::$field())
                }
            )+}

            impl<V: Real, D: Dim> Out<'_, $Name, V, D> {$(
                $(#[$field_doc])*
                #[inline(always)]
                pub fn $field(&mut self) -> <parts::$Part $(<$len>)? as Part>::Write<'_, V> {
                    self.write::<parts::$Part $(<$len>)?>($Name::$field())
                }
            )+}
        };
    };
}
pub(crate) use record;

/// The second input of a stage that has only one.
pub(crate) struct Nothing;

impl Record for Nothing {
    const KINDS: &'static [Kind] = &[];
}

/// A run of blocks that a stage takes all at once.
pub(crate) struct Many<R>(PhantomData<R>);

impl<R: Record> Record for Many<R> {
    const KINDS: &'static [Kind] = &[Kind::Rest];
}

record! {
    /// One number.
    pub(crate) struct Value {
        value: Scalar,
    }
}

/// A record in each lane, to be read.
pub(crate) struct In<'a, R, V, D> {
    slots: &'a [V],
    pub d: D,
    record: PhantomData<R>,
}

impl<R, V, D: Copy> Clone for In<'_, R, V, D> {
    #[inline(always)]
    fn clone(&self) -> Self {
        *self
    }
}

impl<R, V, D: Copy> Copy for In<'_, R, V, D> {}

impl<R, V: Real, D> fearless_simd::ExtractToken for In<'_, R, V, D> {
    type S = V::S;

    #[inline(always)]
    fn token(&self) -> V::S {
        V::zero().token()
    }
}

impl<'a, R: Record, V: Real, D: Dim> In<'a, R, V, D> {
    #[inline(always)]
    pub fn new(d: D, slots: &'a [V]) -> Self {
        Self { slots, d, record: PhantomData }
    }

    /// The same with a run-time size, for a rare path that is not worth a copy for each size.
    #[inline(always)]
    pub fn any_size(self) -> In<'a, R, V, usize> {
        In::new(self.d.get(), self.slots)
    }

    /// Every slot, whatever its field.
    #[inline(always)]
    pub fn slots(self) -> &'a [V] {
        &self.slots[..R::slots(Layout::of::<V, D>(self.d))]
    }

    #[inline(always)]
    pub fn read<P: Part>(self, field: Field<R>) -> P::Read<'a, V, D> {
        P::read(&self.slots[field.span(Layout::of::<V, D>(self.d), self.slots.len())], self.d)
    }
}

impl<'a, R: Record, V: Real, D: Dim> In<'a, Many<R>, V, D> {
    #[inline(always)]
    pub fn count(self) -> usize {
        self.slots.len() / R::slots(Layout::of::<V, D>(self.d))
    }

    #[inline(always)]
    pub fn block(self, number: usize) -> In<'a, R, V, D> {
        self.block_with_rest(number, 0)
    }

    /// For records whose last field takes so many slots.
    #[inline(always)]
    pub fn block_with_rest(self, number: usize, rest: usize) -> In<'a, R, V, D> {
        let size = R::slots(Layout::of::<V, D>(self.d)) + rest;
        In::new(self.d, &self.slots[number * size..][..size])
    }
}

/// A record in each lane, to be written.
pub(crate) struct Out<'a, R, V, D> {
    slots: &'a mut [V],
    d: D,
    record: PhantomData<R>,
}

impl<'a, R: Record, V: Real, D: Dim> Out<'a, R, V, D> {
    #[inline(always)]
    pub fn new(d: D, slots: &'a mut [V]) -> Self {
        Self { slots, d, record: PhantomData }
    }

    #[inline(always)]
    pub fn write<P: Part>(&mut self, field: Field<R>) -> P::Write<'_, V> {
        let span = field.span(Layout::of::<V, D>(self.d), self.slots.len());
        P::write(&mut self.slots[span])
    }
}
