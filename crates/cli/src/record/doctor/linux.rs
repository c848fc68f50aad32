//! What Linux allows this user.

pub fn checks() -> Vec<super::Check> {
    Vec::new()
}
