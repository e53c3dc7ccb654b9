package classes

import (
	"testing"

	"github.com/wsync-dev/wsync/transformations/internal/plugintest"
)

func TestQuotasFollowTheirClass(t *testing.T) {
	const config, size = "storage: {map: {fast: io2, faster: io2}}", perClass + "requests.storage: "
	plugintest.Run(t, Plugin(), []plugintest.Case{
		{
			Name: "one class", Resource: "resourcequotas", Config: config,
			In: "spec: {hard: {fast" + size + "1Gi, slow" + size + "9Gi, pods: '1'}}", Want: "spec: {hard: {io2" + size + "1Gi, slow" + size + "9Gi, pods: '1'}}",
		},
		{
			Name: "the lowest of those that meet", Resource: "resourcequotas", Config: config,
			In: "spec: {hard: {fast" + size + "900Mi, faster" + size + "1Gi, io2" + size + "2Gi}}", Want: "spec: {hard: {io2" + size + "900Mi}}",
		},
	})
}
