//! The API versions that the simulator accepts. Azure has many more.

const NETWORK: &[&str] = &["2025-05-01", "2019-03-01", "2018-11-01"];
const COMPUTE: &[&str] = &["2025-04-01", "2019-07-01", "2017-12-01"];
/// Network serves these below Compute's path, and knows only old versions there.
const SCALE_SET_INTERFACES: &[&str] = &["2018-10-01", "2018-11-01"];
const AUTHORIZATION: &[&str] = &["2022-04-01"];
const RESOURCE_MANAGER: &[&str] = &["2021-04-01", "2018-05-01"];

/// The versions that a path accepts, newest first.
pub fn known_for(path: &str) -> &'static [&'static str] {
    let path = path.to_ascii_lowercase();
    let (_, resource) = path.rsplit_once("/providers/").unwrap_or_default();
    match resource.split('/').collect::<Vec<_>>()[..] {
        ["microsoft.compute", "virtualmachinescalesets", _, ref below @ ..]
            if below.contains(&"networkinterfaces") || below.contains(&"publicipaddresses") =>
        {
            SCALE_SET_INTERFACES
        }
        ["microsoft.compute", _, ..] => COMPUTE,
        ["microsoft.network", _, ..] => NETWORK,
        ["microsoft.authorization", _, ..] => AUTHORIZATION,
        _ => RESOURCE_MANAGER,
    }
}

/// The path with the newest version that it takes.
pub fn with_newest_version(path: &str) -> String {
    format!("{path}?api-version={}", known_for(path)[0])
}
