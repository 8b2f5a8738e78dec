//! Values that are saved or sent whole, such as a fleet, as bytes in postcard's stable format.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::Error;

pub(crate) fn to_bytes(value: &impl Serialize) -> Vec<u8> {
    postcard::to_vec(value).expect("every part has a known length")
}

/// `name` says what the bytes are of, such as "fleet".
pub(crate) fn from_bytes<T: DeserializeOwned>(name: &str, bytes: &[u8]) -> Result<T, Error> {
    postcard::from_bytes(bytes).map_err(|error| Error::Input(format!("the saved {name} is damaged: {error}")))
}
