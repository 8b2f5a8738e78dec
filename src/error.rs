//! What can go wrong.

/// Why a call gave no result.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// An option is out of range, or the panel does not fit the options.
    #[error("{0}")]
    Input(String),
    /// Two rows have the same series, horizon and time but different values.
    #[error("rows {} and {} have the same key but differ in column {column}", rows[0], rows[1])]
    Conflict {
        /// Positions of the two rows in the panel.
        rows: [usize; 2],
        /// Position of the first column in which they differ.
        column: usize,
    },
    /// A row cannot be used.
    #[error("row {row}: {problem}")]
    Row {
        /// Its position in the panel.
        row: usize,
        /// The column at fault, if it is a single one.
        column: Option<usize>,
        /// What is wrong.
        problem: &'static str,
    },
    /// The caller asked to stop.
    #[error("interrupted")]
    Interrupted,
}

/// Returns [`Error::Input`] with a formatted message unless the condition holds.
macro_rules! require {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::Error::Input(format!($($message)+)));
        }
    };
}
pub(crate) use require;
