//! Which things have been seen together for one record, and for two in a row. This finds state that records carry over.

/// For each thing, those in the same window and those in the next. A window has `WORDS` words of bits.
#[derive(Clone)]
pub struct Pairs<const WORDS: usize = { super::WINDOW_WORDS }>(Vec<[[u64; WORDS]; 2]>);

impl<const WORDS: usize> Default for Pairs<WORDS> {
    fn default() -> Self {
        Self(vec![[[0; WORDS]; 2]; WORDS * 64])
    }
}

/// The numbers of the bits that are set.
pub fn members<const WORDS: usize>(window: &[u64; WORDS]) -> impl Iterator<Item = usize> {
    window.iter().enumerate().flat_map(|(word, &bits)| {
        let rest = std::iter::successors(Some(bits), |bits| Some(bits & bits.wrapping_sub(1)));
        rest.take_while(|&bits| bits != 0).map(move |bits| word * 64 + bits.trailing_zeros() as usize)
    })
}

/// Whether the window has bits that the row lacks.
#[inline]
fn lacks<const WORDS: usize>(row: &[u64; WORDS], window: &[u64; WORDS]) -> bool {
    (0..WORDS).fold(0, |new, word| new | window[word] & !row[word]) != 0
}

#[inline]
fn count_lacking<const WORDS: usize>(row: &[u64; WORDS], window: &[u64; WORDS]) -> usize {
    (0..WORDS).map(|word| (window[word] & !row[word]).count_ones() as usize).sum()
}

impl<const WORDS: usize> Pairs<WORDS> {
    /// Each row of the table, its half, and the window that goes into it.
    fn rows(windows: &[[u64; WORDS]]) -> impl Iterator<Item = (usize, usize, &[u64; WORDS])> {
        let same = windows.iter().flat_map(|window| members(window).map(move |row| (row, 0, window)));
        same.chain(windows.windows(2).flat_map(|pair| members(&pair[0]).map(|row| (row, 1, &pair[1]))))
    }

    /// Whether the windows have a new pair in which the first thing is one that is asked for.
    pub fn has_new(&self, windows: &[[u64; WORDS]], is_asked: impl Fn(usize) -> bool) -> bool {
        Self::rows(windows).any(|(row, half, window)| is_asked(row) && lacks(&self.0[row][half], window))
    }

    pub fn has_all(&self, windows: &[[u64; WORDS]]) -> bool {
        !self.has_new(windows, |_| true)
    }

    /// How many of the pairs are new.
    pub fn count_new(&self, windows: &[[u64; WORDS]]) -> usize {
        let mut distinct: Vec<_> =
            Self::rows(windows).filter(|&(row, half, window)| lacks(&self.0[row][half], window)).collect();
        distinct.sort_unstable_by_key(|&(row, half, _)| (row, half));
        let new_in = |rows: &[(usize, usize, &[u64; WORDS])]| {
            let all = std::array::from_fn(|word| rows.iter().fold(0, |all, row| all | row.2[word]));
            count_lacking(&self.0[rows[0].0][rows[0].1], &all)
        };
        distinct.chunk_by(|left, right| (left.0, left.1) == (right.0, right.1)).map(new_in).sum()
    }

    /// Adds the pairs, and counts those that are new.
    pub fn add(&mut self, windows: &[[u64; WORDS]]) -> u32 {
        let mut new = 0;
        Self::rows(windows).for_each(|(row, half, window)| {
            let row = &mut self.0[row][half];
            if lacks(row, window) {
                new += count_lacking(row, window) as u32;
                (0..WORDS).for_each(|word| row[word] |= window[word]);
            }
        });
        new
    }
}
