//! The losses of some models, and the periods that each has won against each other.

use serde::{Deserialize, Serialize};

use super::reader::Correction;

/// A difference under this share of the losses is taken for rounding, and is a tie. A fleet adds up losses in single
/// precision, whose errors would otherwise decide the same tie the same way in every period.
const ROUNDING: f64 = 2e-7;

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct Model {
    /// 1 once it has been admitted.
    is_known: f64,
    /// Its rows that have an outcome.
    pub rows: f64,
    /// Its loss in the periods that have ended, and in the open one.
    pub past_loss: f64,
    pub open_loss: f64,
}

/// One model against one rival.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct Side {
    /// In the open period: its loss on the rows that the rival lacks.
    apart: f64,
    /// In the open period: by how much missing or censored outcomes may have gone against it.
    doubt: f64,
    /// Its loss on the rows that both had in earlier periods.
    past_loss: f64,
    /// The total shares of the periods that it surely won, and of those that it may have lost.
    pub won: f64,
    pub lost: f64,
    /// How many it surely won.
    pub wins: f64,
}

/// It begins as all zeros, and a new model adds zeros at the end of its words.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Standings {
    pub models: Vec<Model>,
    /// For each model and each before it: the earlier one's side and the later one's.
    pairs: Vec<[Side; 2]>,
}

/// Where the pairs of a model with those before it begin.
fn first_pair(model: usize) -> usize {
    model * model.saturating_sub(1) / 2
}

impl Standings {
    pub fn new(models: usize) -> Self {
        Self { models: vec![Model::default(); models], pairs: vec![[Side::default(); 2]; first_pair(models)] }
    }

    /// Makes room for this many models. One that is new lacks all the rows so far.
    pub fn admit(&mut self, models: usize) {
        self.models.resize(models, Model::default());
        self.pairs.resize(first_pair(models), [Side::default(); 2]);
        for new in 0..models {
            if self.models[new].is_known == 0.0 {
                self.models[new].is_known = 1.0;
                (0..new).for_each(|old| self.side_mut(old, new).apart = self.models[old].open_loss);
            }
        }
    }

    pub fn side(&self, own: usize, rival: usize) -> &Side {
        &self.pairs[first_pair(own.max(rival)) + own.min(rival)][usize::from(own > rival)]
    }

    fn side_mut(&mut self, own: usize, rival: usize) -> &mut Side {
        &mut self.pairs[first_pair(own.max(rival)) + own.min(rival)][usize::from(own > rival)]
    }

    pub fn correct(&mut self, own: usize, rival: usize, kind: Correction, amount: f64) {
        let side = self.side_mut(own, rival);
        match kind {
            Correction::Apart => side.apart += amount,
            Correction::Doubt => side.doubt += amount,
        }
    }

    /// A model's loss so far on the rows that its rival has too.
    pub fn loss_beside(&self, own: usize, rival: usize) -> f64 {
        let side = self.side(own, rival);
        side.past_loss + side.open_loss(self.models[own].open_loss)
    }

    /// Whether a model's loss so far is lower than its rival's, on the rows that both have.
    pub fn is_ahead(&self, own: usize, rival: usize) -> bool {
        let (own, rival) = (self.loss_beside(own, rival), self.loss_beside(rival, own));
        rival - own > ROUNDING * (own + rival)
    }

    /// Settles the open period, which has this share.
    pub fn settle(&mut self, share: f64) {
        for (number, later) in self.models.iter().enumerate() {
            for ([first, second], earlier) in self.pairs[first_pair(number)..][..number].iter_mut().zip(&self.models) {
                let margin = ROUNDING * (earlier.open_loss + later.open_loss);
                let losses = [first.open_loss(earlier.open_loss), second.open_loss(later.open_loss)];
                first.settle(losses, margin, share);
                second.settle([losses[1], losses[0]], margin, share);
            }
        }
        for model in &mut self.models {
            model.past_loss += std::mem::take(&mut model.open_loss);
        }
    }

    /// Every number, model by model.
    pub fn words(&mut self) -> impl Iterator<Item = &mut f64> {
        let mut rest = &mut self.pairs[..];
        self.models.iter_mut().enumerate().flat_map(move |(number, model)| {
            let Model { is_known, rows, past_loss, open_loss } = model;
            let pairs = rest.split_off_mut(..number).unwrap_or_default();
            [is_known, rows, past_loss, open_loss]
                .into_iter()
                .chain(pairs.as_flattened_mut().iter_mut().flat_map(Side::words))
        })
    }
}

impl Side {
    /// Its loss on the rows that both have in the open period, given that on `all` its own.
    fn open_loss(&self, all: f64) -> f64 {
        let left = all - self.apart;
        if left > ROUNDING * all { left } else { 0.0 }
    }

    fn settle(&mut self, [own, rival]: [f64; 2], margin: f64, share: f64) {
        let gain = rival - own - self.doubt;
        let has_won = f64::from(gain > margin);
        self.wins += has_won;
        self.won += share * has_won;
        self.lost += share * f64::from(gain < -margin);
        self.past_loss += own;
        (self.apart, self.doubt) = (0.0, 0.0);
    }

    fn words(&mut self) -> [&mut f64; 6] {
        let Self { apart, doubt, past_loss, won, lost, wins } = self;
        [apart, doubt, past_loss, won, lost, wins]
    }
}
