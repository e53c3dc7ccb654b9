package kube

import "testing"

func TestRepliesToADeletion(t *testing.T) {
	for reply, done := range map[string]bool{
		`{"kind":"Status","apiVersion":"v1","status":"Success"}`:            true,
		`{"kind":"Pod","apiVersion":"v1","status":{"phase":"Running"}}`:     true,
		`{"kind":"Status","apiVersion":"v1","status":"Failure","code":500}`: false,
		`{"kind":"Status","apiVersion":"v1"}`:                               false,
		`{"status":"Success"}`:                                              false,
		`{"kind":"Pod"`:                                                     false,
		`<html>`:                                                            false,
		`null`:                                                              false,
		`{}`:                                                                false,
		``:                                                                  false,
	} {
		if err := readSuccess([]byte(reply)); (err == nil) != done {
			t.Errorf("%q: got %v, want done to be %t", reply, err, done)
		}
	}
}
