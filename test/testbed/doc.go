// Package testbed runs real API servers on loopback for wsync's tests and its demo.
//
// [StartCluster], [StartWorkspace] and [StartKCP] each keep their data, logs and kubeconfigs in the
// directory that they are given. Their context bounds only the start; Stop ends them. On Linux every
// child process also dies with its parent. Clients use an [Endpoint], whichever server is behind it.
//
// The sub-packages are binaries (where the programs come from), audit (what was written), kubelet
// (reports pod status), cloud (volumes and load balancers), pod (runs a local program as a pod would be
// run), proxy (network faults), node (a real one), and side, expect and resource (what tests say of objects).
package testbed
