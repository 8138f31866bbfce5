//! Cutting an output into tiles that threads can fill.

/// A run of one row of the output.
pub(crate) struct Strip<'a> {
    pub row: usize,
    pub first_column: usize,
    pub out: &'a mut [f64],
}

impl<'a> Strip<'a> {
    /// The rows of a row-major matrix.
    pub fn rows(out: &'a mut [f64], row_len: usize) -> impl Iterator<Item = Self> + Send {
        out.chunks_mut(row_len.max(1)).enumerate().map(|(row, out)| Self { row, first_column: 0, out })
    }

    /// The rows of the upper triangle of an `n × n` matrix, stored one after another.
    pub fn condensed(mut out: &'a mut [f64], n: usize) -> impl Iterator<Item = Self> + Send {
        (1..n).map_while(move |first_column| {
            Some(Self { row: first_column - 1, first_column, out: out.split_off_mut(..n - first_column)? })
        })
    }

    pub fn end_column(&self) -> usize {
        self.first_column + self.out.len()
    }
}

/// Tiles of at most `height` rows, cut at the multiples of `width`. They are made as they are asked for.
pub(crate) fn tiles<'a>(
    mut rows: impl Iterator<Item = Strip<'a>> + Send,
    height: usize,
    width: usize,
) -> impl Iterator<Item = Vec<Strip<'a>>> + Send {
    let mut band: Vec<Strip> = Vec::new();
    std::iter::from_fn(move || {
        band.retain(|strip| !strip.out.is_empty());
        if band.is_empty() {
            band.extend(rows.by_ref().take(height));
        }
        let end = (band.first()?.first_column / width + 1) * width;
        let cut = |rest: &mut Strip<'a>| {
            let first_column = rest.first_column;
            let out = rest.out.split_off_mut(..end.min(rest.end_column()).checked_sub(first_column)?)?;
            rest.first_column += out.len();
            (!out.is_empty()).then_some(Strip { row: rest.row, first_column, out })
        };
        Some(band.iter_mut().filter_map(cut).collect())
    })
}
