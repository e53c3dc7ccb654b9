package kube

import "k8s.io/apimachinery/pkg/runtime/schema"

// AddressHolders are the resources whose objects have a cluster's own addresses. A cluster before 1.33 lacks the second.
var AddressHolders = []schema.GroupVersionResource{
	{Version: "v1", Resource: "nodes"},
	{Group: "networking.k8s.io", Version: "v1", Resource: "servicecidrs"},
}
