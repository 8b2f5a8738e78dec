//! The layout of reports, by which another language can read them in place.

/// A number in a record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Field {
    /// What Python calls it.
    pub name: &'static str,
    /// Its type as NumPy spells it, such as `f8`.
    pub kind: &'static str,
    /// Its distance in bytes from the start of the record.
    pub offset: usize,
}

/// An array of records in a report. A report is its parts, one after the other.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Part {
    /// What Python calls it.
    pub name: &'static str,
    /// The numbers of each record, with those of any records within it.
    pub fields: Vec<Field>,
    /// The size of each record in bytes.
    pub size: usize,
    /// The lengths of the array's axes. A single record has none.
    pub shape: Vec<usize>,
}

impl Part {
    pub(crate) fn of<T: Describe>(name: &'static str, shape: &[usize]) -> Self {
        Self::named::<T>(name, "", shape)
    }

    /// A part whose records are single numbers, each called `field`.
    pub(crate) fn named<T: Describe>(name: &'static str, field: &'static str, shape: &[usize]) -> Self {
        let mut fields = Vec::new();
        T::describe(field, 0, &mut fields);
        Self { name, fields, size: size_of::<T>(), shape: shape.to_vec() }
    }
}

/// A number, or a record of them.
pub(crate) trait Describe {
    /// Lists its numbers, given what it is called and where it lies.
    fn describe(name: &'static str, offset: usize, fields: &mut Vec<Field>);
}

macro_rules! describe_numbers {
    ($($number:ty => $kind:literal),*) => {$(
        impl Describe for $number {
            fn describe(name: &'static str, offset: usize, fields: &mut Vec<Field>) {
                fields.push(Field { name, kind: $kind, offset });
            }
        }
    )*};
}

describe_numbers!(f32 => "f4", f64 => "f8", i64 => "i8", u32 => "u4", u64 => "u8");

/// Describes the member of a record that `_member` picks out, whatever its type.
pub(crate) fn describe_member<R, T: Describe>(
    _member: fn(&R) -> &T,
    name: &'static str,
    offset: usize,
    fields: &mut Vec<Field>,
) {
    T::describe(name, offset, fields);
}

/// Implements [`Describe`] for a struct, from the names of its members. `rows as n` gives one another name.
macro_rules! describe {
    ($record:ty { $($member:ident $(as $alias:ident)?),* $(,)? }) => {
        impl $crate::schema::Describe for $record {
            fn describe(_: &'static str, offset: usize, fields: &mut Vec<$crate::Field>) {
                $(
                    let name = [$(stringify!($alias),)? stringify!($member)][0];
                    let offset_of_member = offset + std::mem::offset_of!(Self, $member);
                    $crate::schema::describe_member(|record: &Self| &record.$member, name, offset_of_member, fields);
                )*
            }
        }
    };
}

pub(crate) use describe;

#[cfg(test)]
mod tests {
    use crate::confirm::{self, Confirmation, Correction, Method, Source, Value::Constant};
    use crate::{Horizon, Procedure, audit, compare};

    /// The fields must cover every byte of a report, each in its turn.
    fn assert_whole(procedure: &impl Procedure) {
        let mut bytes = 0;
        for part in procedure.schema() {
            let mut end = 0;
            for field in &part.fields {
                assert_eq!(field.offset, end, "{} in {}", field.name, part.name);
                end += field.kind[1..].parse::<usize>().unwrap();
            }
            assert_eq!(end, part.size, "{}", part.name);
            bytes += part.size * part.shape.iter().product::<usize>();
        }
        assert_eq!(bytes, procedure.report_words() * size_of::<u64>());
    }

    #[test]
    fn schemas_cover_their_reports() {
        let horizons = vec![Horizon(1), Horizon(3)];
        let quantiles = [0.1, 0.5, 0.9].map(|level| audit::Quantile { level, column: 1 });
        let options = audit::Options {
            horizons: horizons.clone(),
            features: vec![audit::Feature::Forecast],
            conditions: true,
            ..audit::Options::new(0, quantiles.to_vec())
        };
        assert_whole(&audit::Audit::new(options).unwrap());

        let pair = compare::Pair { level: 0.5, champion: 1, challenger: 2 };
        let options = compare::Options { horizons, ..compare::Options::new(0, vec![pair]) };
        assert_whole(&compare::Comparison::new(options).unwrap());

        let source = Source::Poisson { mean: Constant(1.0) };
        let learned =
            Correction::Learned { along: vec![Constant(1.0)], prior: None, bound: None, method: Method::PlugIn };
        assert_whole(&Confirmation::new(confirm::Options::new(0, source, learned)).unwrap());
    }
}
