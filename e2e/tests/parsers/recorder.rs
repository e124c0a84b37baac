//! The real ARM client over a transport that only takes notes.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use azure_cloud::arm::{ArmClient, ArmOptions, ResourceId};
use azure_core::http::headers::Headers;
use azure_core::http::{
    AsyncRawResponse, ClientOptions, HttpClient, Pipeline, Request, RetryOptions, Transport,
};
use percent_encoding::percent_decode_str;
use url::Url;

pub const ORIGIN: &str = "https://arm.invalid";

#[derive(Debug, Default)]
pub struct Recorder {
    pub urls: Mutex<Vec<Url>>,
    /// Status and body. When they run out, the answer is an empty list.
    pub replies: Mutex<VecDeque<(u16, String)>>,
}

#[async_trait::async_trait]
impl HttpClient for Recorder {
    async fn execute_request(&self, request: &Request) -> azure_core::Result<AsyncRawResponse> {
        self.urls.lock().unwrap().push(request.url().clone());
        let (status, body) =
            self.replies.lock().unwrap().pop_front().unwrap_or((200, r#"{"value": []}"#.into()));
        Ok(AsyncRawResponse::from_bytes(status.into(), Headers::new(), body))
    }
}

pub fn client() -> (ArmClient, Arc<Recorder>) {
    let recorder = Arc::new(Recorder::default());
    let options = ClientOptions {
        transport: Some(Transport::new(recorder.clone())),
        retry: RetryOptions::none(),
        ..Default::default()
    };
    let client = ArmClient::new(ArmOptions {
        endpoint: ORIGIN.parse().unwrap(),
        pipeline: Pipeline::new(None, None, options, Vec::new(), Vec::new(), None),
        azure_stack: false,
        min_poll_interval: Duration::ZERO,
        observer: None,
        may_write: None,
    });
    (client, recorder)
}

/// The decoded segments of the URL that an id is read from, or `None` if the client refuses it.
/// Whatever the id, the host and the query must be ours, and the segments the id's own.
pub async fn path_of(id: &ResourceId) -> Option<Vec<String>> {
    let (client, recorder) = client();
    _ = client.get_json(id, &[]).await;
    let url = recorder.urls.lock().unwrap().pop()?;
    let keys: Vec<_> = url.query_pairs().map(|(key, _)| key.into_owned()).collect();
    assert_eq!((url.origin().ascii_serialization().as_str(), url.fragment()), (ORIGIN, None), "{id:?}");
    assert_eq!(keys, ["api-version"], "{id:?}");
    let decode = |segment| percent_decode_str(segment).decode_utf8_lossy().into_owned();
    let segments: Vec<_> = url.path_segments()?.map(decode).collect();
    assert_eq!(segments, id.as_str().split('/').skip(1).collect::<Vec<_>>(), "{id:?} became {url}");
    Some(segments)
}

/// The types in a path, such as `virtualnetworks/subnets`, with `*` after them if it names one resource.
pub fn shape(segments: &[String]) -> String {
    let words: Vec<_> = segments.iter().map(|segment| segment.to_lowercase()).collect();
    let words: Vec<_> = words.iter().map(String::as_str).collect();
    match &words[..] {
        [
            "subscriptions",
            _,
            "resourcegroups",
            _,
            "providers",
            "microsoft.network" | "microsoft.compute",
            rest @ ..,
        ] => {
            let types: Vec<_> = rest.iter().step_by(2).copied().collect();
            types.join("/") + if rest.len() % 2 == 0 { "*" } else { "" }
        }
        ["subscriptions", _, "providers", "microsoft.network", list] => format!("{list} of the subscription"),
        _ => words.join("/"),
    }
}
