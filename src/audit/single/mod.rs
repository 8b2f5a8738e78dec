//! Bettors that see one feature each. Their wealth tests the marginal and single-feature nulls.

mod band_experts;
mod category;
mod constant;
mod experts;
mod number;

pub(super) use category::Category;
pub(super) use constant::Constant;
pub(super) use experts::Reserve;
pub(super) use number::Numbers;
