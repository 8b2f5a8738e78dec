//! A fleet's change detector, which bets on its runs alone. Its steps are the fleet's periods.

use serde::{Deserialize, Serialize};

use crate::Changes;
use crate::audit::Audit;
use crate::audit::runs::RunDetector;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct FleetDetector {
    pub bets: RunDetector<f64>,
    /// Its `cause` is a direction, and its `condition` a place among that direction's cells.
    pub changes: Changes,
}

impl FleetDetector {
    pub fn if_needed(audit: &Audit) -> Option<Self> {
        audit
            .options
            .run_length
            .map(|_| Self { bets: RunDetector::new(0.0, &audit.suspicions), changes: Changes::NONE })
    }

    /// Raises an alarm at the end of a period, if the bets have won enough.
    pub fn check(&mut self, audit: &Audit, may_be_open: bool, date: i64) {
        self.changes.level = self.bets.safe(may_be_open) / audit.options.run_length.unwrap_or(f64::INFINITY);
        if self.changes.level < 1.0 {
            return;
        }
        let richest = self.bets.reset(0);
        let suspicion = &audit.suspicions[richest.suspicion];
        let direction = audit.grid.direction_of(suspicion.cell);
        self.changes = Changes {
            level: 0.0,
            first_alarm: if self.changes.alarms == 0 { date } else { self.changes.first_alarm },
            last_alarm: date,
            began: richest.began,
            alarms: self.changes.alarms + 1,
            cause: direction as u32,
            condition: (suspicion.cell - audit.grid.directions[direction].start) as f32,
            expert: suspicion.fault as u32,
        };
    }
}
