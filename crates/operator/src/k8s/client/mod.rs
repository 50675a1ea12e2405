//! How a request reaches the API server: the kubeconfig, and faults.

pub mod connect;
pub mod decode;
pub mod eks_context;
pub mod fault;
