package pki

import (
	"crypto/sha1"
	"encoding/asn1"
	"encoding/binary"
	"fmt"
	"strings"

	"golang.org/x/crypto/cryptobyte"
	tag "golang.org/x/crypto/cryptobyte/asn1"
)

// namespace starts every subject.
const namespace = "/DC=org/DC=example"

var (
	oidDomainComponent = asn1.ObjectIdentifier{0, 9, 2342, 19200300, 100, 1, 25}
	oidCommonName      = asn1.ObjectIdentifier{2, 5, 4, 3}
)

func subject(commonName string) []byte {
	var b cryptobyte.Builder
	b.AddASN1(tag.SEQUENCE, func(b *cryptobyte.Builder) { addRDNs(b, tag.IA5String, commonName) })
	return b.BytesOrPanic()
}

// subjectHash is the name under which OpenSSL looks for a CA. It hashes the RDNs as lower-case UTF8Strings.
func subjectHash(commonName string) string {
	var b cryptobyte.Builder
	addRDNs(&b, tag.UTF8String, strings.ToLower(commonName))
	sum := sha1.Sum(b.BytesOrPanic())
	return fmt.Sprintf("%08x", binary.LittleEndian.Uint32(sum[:]))
}

func addRDNs(b *cryptobyte.Builder, domainTag tag.Tag, commonName string) {
	add := func(id asn1.ObjectIdentifier, kind tag.Tag, value string) {
		b.AddASN1(tag.SET, func(b *cryptobyte.Builder) {
			b.AddASN1(tag.SEQUENCE, func(b *cryptobyte.Builder) {
				b.AddASN1ObjectIdentifier(id)
				b.AddASN1(kind, func(b *cryptobyte.Builder) { b.AddBytes([]byte(value)) })
			})
		})
	}
	add(oidDomainComponent, domainTag, "org")
	add(oidDomainComponent, domainTag, "example")
	add(oidCommonName, tag.UTF8String, commonName)
}
