//! Values over the steps of a tile, preceded by those of the rows whose outcomes are not yet known.

use crate::simd::Lanes;

/// `width` values per step.
///
/// At a horizon of `h` steps, the bet for step `t` is placed before the outcomes of the `h - 1` steps
/// before it. A learner therefore bets on [`now`](Self::now)`[t]` and then learns from
/// [`due`](Self::due)`[t]`, which is `h - 1` steps older. This is what prevents look-ahead.
pub(crate) struct Track<V> {
    values: Vec<V>,
    width: usize,
    past: usize,
}

impl<V: Copy> Track<V> {
    pub fn new<L: Lanes>(blank: V, width: usize, horizon: usize) -> Self {
        Self { values: vec![blank; (horizon - 1 + L::STEPS) * width], width, past: (horizon - 1) * width }
    }

    pub fn width(&self) -> usize {
        self.width
    }

    /// Whether `due` lags `now`.
    pub fn is_delayed(&self) -> bool {
        self.past > 0
    }

    #[inline(always)]
    pub fn now(&self, steps: usize) -> &[V] {
        &self.values[self.past..][..steps * self.width]
    }

    #[inline(always)]
    pub fn now_mut(&mut self, steps: usize) -> &mut [V] {
        &mut self.values[self.past..][..steps * self.width]
    }

    #[inline(always)]
    pub fn due(&self, steps: usize) -> &[V] {
        &self.values[..steps * self.width]
    }

    /// The past followed by the present.
    #[inline(always)]
    pub fn all(&self, steps: usize) -> &[V] {
        &self.values[..self.past + steps * self.width]
    }

    #[inline(always)]
    pub fn all_mut(&mut self, steps: usize) -> &mut [V] {
        &mut self.values[..self.past + steps * self.width]
    }

    /// The part that is state.
    pub fn past_mut(&mut self) -> &mut [V] {
        self.all_mut(0)
    }

    /// Ends a tile: its last steps become the past.
    pub fn roll(&mut self, steps: usize) {
        let start = steps * self.width;
        self.values.copy_within(start..start + self.past, 0);
    }
}
