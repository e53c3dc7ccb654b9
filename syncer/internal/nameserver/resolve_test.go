package nameserver

import (
	"strings"
	"testing"
	"time"

	"github.com/miekg/dns"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/wsync-dev/wsync/internal/stored/marks"
)

func TestAnswers(t *testing.T) {
	server, addresses := newServer(startUpstream(t, readZone(t))), map[string]string{}
	for _, binding := range []string{"a", "b"} {
		_, addresses[binding] = openPort(t, server, binding)
	}
	longest := strings.Repeat(strings.Repeat("x", 57)+".", 4) + "shop~"
	for _, c := range []struct{ what, binding, query, want string }{
		{"a Service", "a", "A web.shop~", "web.shop~ 10.96.1.1"},
		{"the same name in another workspace", "b", "A web.shop~", "web.shop~ 10.96.2.1"},
		{"any mix of cases", "a", "A wEb.sHoP.Svc.East.tesT.", "wEb.sHoP.Svc.East.tesT. 10.96.1.1"},
		{"no such type", "a", "AAAA web.shop~", ""},
		{"no such Service", "a", "A none.shop~", "NXDOMAIN"},
		{"no such namespace", "a", "A web.none~", "NXDOMAIN"},
		{"IPv6", "a", "AAAA db.data~", "db.data~ fd00::1"},
		{"a pod of a headless Service", "a", "A db-0.db.data~", "db-0.db.data~ 10.1.0.1"},
		{"a pod by its address", "a", "A 10-1-0-1.data.pod.east.test.", "10-1-0-1.data.pod.east.test. 10.1.0.1"},
		{"SRV", "a", "SRV _sql._tcp.db.data~", "_sql._tcp.db.data~ 0 100 5432 db-0.db.data~, +db-0.db.data~ 10.1.0.1"},
		{"the cluster's name for its own namespace", "a", "SRV _sql._tcp.db.a-data-x~", "_sql._tcp.db.a-data-x~ 0 100 5432 db-0.db.a-data-x~, +db-0.db.a-data-x~ 10.1.0.1"},
		{"a name that would grow too long", "a", "A " + longest, "NXDOMAIN"},
		{"a dot within a label", "a", `A web\.shop~`, "NXDOMAIN"},

		{"another workspace's name", "a", "A vault.secret~", "NXDOMAIN"},
		{"another workspace's name in the cluster", "a", "A vault.b-secret-x~", "NXDOMAIN"},
		{"a workspace that keeps its names", "a", "A web.plain~", "NXDOMAIN"},
		{"the cluster's API server", "a", "A kubernetes.default~", "NXDOMAIN"},
		{"a transfer", "a", "AXFR east.test.", "REFUSED"},

		{"the platform's Service", "b", "A prom.monitoring~", "prom.monitoring~ 10.96.0.2"},
		{"the workspace's namespace wins", "a", "A prom.monitoring~", "prom.monitoring~ 10.96.1.2"},
		{"the platform's alias keeps its meaning", "a", "A metrics.mesh~", "metrics.mesh~ prom.monitoring~, prom.monitoring~ 10.96.0.2"},

		{"an alias", "a", "A store.shop~", "store.shop~ db.data~, db.data~ 10.1.0.1"},
		{"the alias alone", "a", "CNAME store.shop~", "store.shop~ db.data~"},
		{"two aliases", "a", "A chain.shop~", "chain.shop~ store.shop~, store.shop~ db.data~, db.data~ 10.1.0.1"},
		{"an alias that the cluster would misread", "a", "A shadowed.shop~", "shadowed.shop~ prom.monitoring~, prom.monitoring~ 10.96.1.2"},
		{"its SRV record", "a", "SRV shadowed.shop~", "shadowed.shop~ 0 100 0 prom.monitoring~"},
		{"an alias for the platform's", "a", "A platform.shop~", "platform.shop~ pilot.mesh~, pilot.mesh~ 10.96.0.3"},
		{"an alias for another workspace's", "a", "A peek.shop~", "NXDOMAIN, peek.shop~ vault.b-secret-x~"},
		{"an alias for an outside name", "a", "A outside.shop~", "outside.shop~ www.example.test., www.example.test. 192.0.2.1"},
		{"a loop of aliases", "a", "A loop.shop~", "SERVFAIL"},

		{"an outside name", "a", "A www.example.test.", "www.example.test. 192.0.2.1"},
		{"a missing outside name", "a", "A wiki.", "NXDOMAIN"},
		{"the root", "a", "NS .", "NXDOMAIN"},
		{"a node's search domain", "a", "A wiki.east.test.", "wiki.east.test. wiki.corp.test., wiki.corp.test. 192.0.2.2"},
		{"past one that fails", "a", "A docs.east.test.", "docs.east.test. docs.corp.test., docs.corp.test. 192.0.2.3"},
		{"which may have had it", "a", "A lost.east.test.", "SERVFAIL"},
		{"past one with an empty answer", "a", "A mail.east.test.", "mail.east.test. mail.corp.test., mail.corp.test. 192.0.2.4"},
		{"an empty answer outranks a failure", "a", "A lame.east.test.", ""},
		{"no such type there", "a", "AAAA wiki.east.test.", ""},
		{"in none of them", "a", "A none.east.test.", "NXDOMAIN"},
		{"one that leads back into the cluster", "a", "A vault.b-secret-x.svc.east.east.test.", "NXDOMAIN"},

		{"the name of its own address", "a", "PTR 1.0.1.10.in-addr.arpa.", "1.0.1.10.in-addr.arpa. db-0.db.data~"},
		{"of another workspace's", "a", "PTR 1.2.96.10.in-addr.arpa.", "NXDOMAIN"},
		{"of the platform's", "b", "PTR 2.0.96.10.in-addr.arpa.", "2.0.96.10.in-addr.arpa. prom.monitoring~"},
		{"of the platform's, where that means another", "a", "PTR 2.0.96.10.in-addr.arpa.", "NXDOMAIN"},
		{"of an outside one", "a", "PTR 1.2.0.192.in-addr.arpa.", "1.2.0.192.in-addr.arpa. www.example.test."},
	} {
		t.Run(c.what, func(t *testing.T) {
			qtype, name, _ := strings.Cut(c.query, " ")
			for _, network := range []string{"udp", "tcp"} {
				if got := describe(exchange(t, network, addresses[c.binding], question(name, dns.StringToType[qtype]))); got != c.want {
					t.Errorf("over %s:\n got %s\nwant %s", network, got, c.want)
				}
			}
		})
	}
}

func TestOwnDenialsCanBeCached(t *testing.T) {
	_, address := openPort(t, newServer(startUpstream(t, readZone(t))), "a")
	for query, zone := range map[string]string{
		"A web.none~": "east.test.", "A vault.b-secret-x~": "east.test.", "A peek.shop~": "east.test.", "AAAA wiki.east.test.": "east.test.",
		"PTR 1.2.96.10.in-addr.arpa.": "in-addr.arpa.",
	} {
		qtype, name, _ := strings.Cut(query, " ")
		reply := exchange(t, "udp", address, question(name, dns.StringToType[qtype]))
		if len(reply.Ns) != 1 || !reply.Authoritative {
			t.Fatalf("%s: no authority in\n%s", query, reply)
		}
		if soa, ok := reply.Ns[0].(*dns.SOA); !ok || soa.Hdr.Name != zone || soa.Hdr.Ttl == 0 || soa.Hdr.Ttl > soa.Minttl {
			t.Errorf("%s: want the SOA record of %s, got %s", query, zone, reply.Ns[0])
		}
	}
}

func TestTheNamespaceInUseWins(t *testing.T) {
	held := namespace("held", "a", "shop", 0)
	held.SetLabels(map[string]string{marks.Binding: "a", marks.Held: "NotEmpty", "tenants": "own"})
	if keepMarks(held); len(held.GetLabels()) != 2 {
		t.Errorf("the cache keeps the labels %v", held.GetLabels())
	}
	d := newDirectory([]*unstructured.Unstructured{held, namespace("in-use", "a", "shop", time.Hour), namespace("older", "a", "shop", 2*time.Hour)})
	if got, _ := d.toCluster("a", "shop"); got != "in-use" {
		t.Errorf("shop is %s in the cluster", got)
	}
	if got := d.fromCluster("a", "older"); got != "older" {
		t.Errorf("the older namespace is reached as %q", got)
	}
}
