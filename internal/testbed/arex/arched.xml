<ArcConfig xmlns="http://www.nordugrid.org/schemas/ArcConfig/2007">
  <Server>
    <Logger><Level>WARNING</Level><File>{{.Dir}}/logs/arex</File></Logger>
  </Server>
  <ModuleManager><Path>/usr/lib/arc</Path></ModuleManager>
  {{range .Plugins}}<Plugins><Name>{{.}}</Name></Plugins>{{end}}
  <Chain>
    <Component id="socket" name="tcp.service">
      <Listen><Interface>127.0.0.1</Interface><Port>{{.Port}}</Port><NoDelay>true</NoDelay></Listen>
      <next id="secure"/>
    </Component>
    <Component id="secure" name="tls.service">
      <CertificatePath>{{.Host.CertFile}}</CertificatePath>
      <KeyPath>{{.Host.KeyFile}}</KeyPath>
      <CACertificatesDir>{{.TrustDir}}</CACertificatesDir>
      <Curve>secp521r1</Curve>
      <next id="web"/>
    </Component>
    <Component id="web" name="http.service">
      <SecHandler event="incoming" name="arclegacy.handler"><ConfigFile>{{.Dir}}/parsed.conf</ConfigFile></SecHandler>
      <next id="paths"/>
    </Component>
    <Plexer id="paths" name="plexer.service"><next id="jobs">^/arex</next></Plexer>
    <Service id="jobs" name="a-rex">
      <SecHandler event="incoming" name="arclegacy.map">
        <ConfigBlock><BlockName>mapping</BlockName><ConfigFile>{{.Dir}}/parsed.conf</ConfigFile></ConfigBlock>
      </SecHandler>
      <endpoint>{{.URL}}</endpoint>
      <gmconfig>{{.Dir}}/parsed.conf</gmconfig>
      <!-- The provider costs seconds of CPU, so it runs once. -->
      <InfoproviderWakeupPeriod>36000</InfoproviderWakeupPeriod>
    </Service>
  </Chain>
</ArcConfig>
