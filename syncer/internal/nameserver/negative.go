package nameserver

import "github.com/miekg/dns"

// negativeTTL is for how many seconds a resolver may cache one of this server's own denials.
// It is short, as a namespace may appear at any moment.
const negativeTTL = 5

// deny returns a negative answer about a name in zone: NXDOMAIN, or with RcodeSuccess that
// the name has no record of the type. RFC 2308 has it carry the zone's SOA record.
func (l *lookup) deny(rcode int, zone string) *dns.Msg {
	reply := withCode(rcode)
	reply.Authoritative = true
	reply.Ns = []dns.RR{&dns.SOA{
		Hdr: dns.RR_Header{Name: zone, Rrtype: dns.TypeSOA, Class: dns.ClassINET, Ttl: negativeTTL},
		Ns:  "ns.dns." + l.domain, Mbox: "hostmaster." + l.domain,
		Serial: 1, Refresh: 7200, Retry: 1800, Expire: 86400, Minttl: negativeTTL,
	}}
	return reply
}

// zoneOfPointer returns the zone in which to deny the name of a PTR record.
func (l *lookup) zoneOfPointer(name string) string {
	for _, zone := range []string{"in-addr.arpa.", "ip6.arpa.", l.domain} {
		if dns.IsSubDomain(zone, name) {
			return zone
		}
	}
	return "."
}
