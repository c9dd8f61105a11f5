package server

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"os"
	"strings"
	"time"

	"gridgate/certs"
	"gridgate/federation"
	"gridgate/federation/adapters/bes"
	"gridgate/internal/config"
	"gridgate/soap"
)

func openBES(g *generation, b config.Backend) (federation.Backend, error) {
	options := bes.Options{
		URL: b.URL, Trust: g.trust, Queue: b.Queue, Slots: slotsOf(b), Poll: time.Duration(b.Poll),
		StorageURL: b.StorageURL, Store: g.stager.Store(int64(g.config.Limits.StagedBytes)),
	}
	// What replicas of one gateway share, and two gateways on one host do not.
	sender := sha256.Sum256([]byte(g.config.Hostname + " " + g.config.SessionDir + " " + b.Name))
	options.Sender = hex.EncodeToString(sender[:8])
	if b.Credential != "" {
		credential, err := certs.OpenCredential(b.Credential, b.Credential)
		if err != nil {
			return nil, fmt.Errorf("credential: %w", err)
		}
		options.Credential = credential.Current
	}
	if b.Username != "" {
		password, err := os.ReadFile(b.PasswordFile)
		if err != nil {
			return nil, fmt.Errorf("password_file: %w", err)
		}
		options.Login = &soap.UsernameToken{Username: b.Username, Password: strings.TrimRight(string(password), "\r\n")}
	}
	return bes.New(options)
}
