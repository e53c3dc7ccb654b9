package controllers

import (
	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/test/sim/apiserver"
)

// syncNamespace gives a namespace its default ServiceAccount, or empties and removes it.
func (m *manager) syncNamespace(namespace *object) error {
	if !namespace.Terminating() {
		account := key{Resource: apiserver.ServiceAccounts, Namespace: namespace.Name, Name: "default"}
		if m.Get(account) != nil {
			return nil
		}
		_, err := m.Create(account, fields.Map{})
		return err
	}
	empty := true
	for _, resource := range apiserver.Resources {
		for _, obj := range m.List(resource.Resource, namespace.Name) {
			empty = false // each removal brings the controller back
			if err := m.remove(obj); err != nil {
				return err
			}
		}
	}
	if !empty {
		return nil
	}
	return m.Finalize(namespace)
}
