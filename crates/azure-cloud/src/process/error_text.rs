//! Turns an error into text for logs and messages.

/// An error and its causes on one line. Many errors already quote their cause, which is not repeated.
pub fn describe(error: &(dyn std::error::Error + 'static)) -> String {
    let mut text = String::new();
    for cause in std::iter::successors(Some(error), |cause| cause.source()) {
        let api_status = match cause.downcast_ref() {
            Some(kube::Error::Api(status)) => Some(status),
            _ => None,
        };
        // kube would follow the API server's message with a dump of its whole answer.
        let message = api_status.map(|status| status.message.clone()).filter(|message| !message.is_empty());
        let cause = message.unwrap_or_else(|| cause.to_string());
        if !text.contains(&cause) {
            text = if text.is_empty() { cause } else { format!("{text}: {cause}") };
        }
        if api_status.is_some() {
            break;
        }
    }
    text
}
