//! The two programs that initialise Nodes. They differ in small ways that clusters rely on.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Component {
    NodeManager { beta_labels: bool },
    ControllerManager,
}
