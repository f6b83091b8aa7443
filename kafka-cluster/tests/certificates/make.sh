#!/bin/sh
# Makes certificates, keys and stores in the current directory, with OpenSSL 3 and keytool.
# `files` holds one run, so that `cargo test` needs neither. The interop scenarios make their own.
set -eu
store=store-secret
key=key-secret
days=36500
p256='ec -pkeyopt ec_paramgen_curve:P-256'
here='subjectAltName=DNS:localhost,IP:127.0.0.1'
kt() { keytool -J-XX:TieredStopAtLevel=1 -J-XX:+UseSerialGC -noprompt "$@"; }

# NAME ISSUER EXTENSIONS [OPTION...]. With no extensions, OpenSSL before 3.2 writes version 1.
sign() {
    name=$1 issuer=$2 extensions=$3
    shift 3
    if [ -n "$extensions" ]; then
        echo "$extensions" >extensions
        set -- -extfile extensions "$@"
    fi
    openssl x509 -req -in request -days $days -CA "$issuer.crt" -CAkey "$issuer.key" \
        -out "$name.crt" "$@"
}
# NAME KEY-TYPE COMMON-NAME
request() { openssl req -new -nodes -newkey $2 -subj "/CN=$3" -keyout "$1.key" -out request; }
# NAME [OPTION...]. OpenSSL marks it CA:TRUE.
self_signed() {
    name=$1
    shift
    openssl req -x509 -nodes -days $days -newkey $p256 -subj "/CN=$name" -keyout "$name.key" \
        -out "$name.crt" "$@"
}

self_signed ca
self_signed other-ca
request middle "$p256" middle && sign middle ca basicConstraints=CA:TRUE

# Brokers.
request broker "$p256" broker && sign broker ca "$here"
request other-broker "$p256" broker && sign other-broker other-ca "$here"
request other-name "$p256" broker && sign other-name ca subjectAltName=DNS:elsewhere.example
request common-name "$p256" localhost && sign common-name ca basicConstraints=CA:FALSE
request version-1 "$p256" localhost && sign version-1 ca ''
request p521 'ec -pkeyopt ec_paramgen_curve:P-521' broker && sign p521 ca "$here"
request rsa-1024 rsa:1024 broker && sign rsa-1024 ca "$here"
request marked-ca "$p256" broker && sign marked-ca ca "$here
basicConstraints=CA:TRUE"
request sha1 "$p256" broker && sign sha1 ca "$here" -sha1
request by-broker "$p256" forged && sign by-broker broker "$here"
self_signed localhost
self_signed self-signed -addext "$here"
self_signed for-clients -addext "$here" -addext extendedKeyUsage=clientAuth

# Clients, in PEM.
request client rsa:2048 client && sign client middle basicConstraints=CA:FALSE
cat middle.crt >>client.crt
request renewed "$p256" renewed && sign renewed ca basicConstraints=CA:FALSE
request stranger "$p256" stranger && sign stranger other-ca basicConstraints=CA:FALSE
request ed25519 ed25519 client && sign ed25519 ca basicConstraints=CA:FALSE
encrypt() { openssl pkcs8 -topk8 -in client.key -passout pass:$key "$@"; }
encrypt -out aes.key
encrypt -out des3.key -v2 des3
encrypt -out pbe-sha1.key -v1 PBE-SHA1-3DES
encrypt -out camellia.key -v2 camellia256
encrypt -out costly.key -iter 1000001
openssl rsa -in client.key -traditional -aes256 -passout pass:$key -out traditional.key
openssl ec -in renewed.key -des3 -passout pass:$key -out traditional-ec.key

# Stores by OpenSSL.
export12() { openssl pkcs12 -export -passout pass:$store "$@"; }
export12 -in client.crt -inkey client.key -certfile ca.crt -name client -out openssl.p12
export12 -in client.crt -inkey client.key -legacy -out openssl-legacy.p12
export12 -in client.crt -inkey client.key -passout pass: -out openssl-empty.p12
export12 -in stranger.crt -inkey stranger.key -name a-stranger -out stranger.p12
export12 -in ca.crt -nokeys -out openssl-trust.p12
export12 -in ca.crt -nokeys -certpbe NONE -out openssl-trust-plain.p12

# Stores by keytool.
trust() { kt -importcert -alias ca -file ca.crt -storepass $store "$@"; }
copy() {
    from=$1
    shift
    kt -importkeystore -srckeystore "$from" -srcstorepass $store -deststorepass $store "$@"
}
trust -keystore trust.jks -storetype JKS
trust -keystore trust.p12
trust -keystore trust-open.p12 -J-Dkeystore.pkcs12.certProtectionAlgorithm=NONE \
    -J-Dkeystore.pkcs12.macAlgorithm=NONE
copy openssl.p12 -destkeystore keytool-legacy.p12 -J-Dkeystore.pkcs12.legacy
copy openssl.p12 -destkeystore keytool.jks -deststoretype JKS
copy openssl.p12 -destkeystore key-password.jks -deststoretype JKS -srcalias client -destkeypass $key
cp keytool.jks two-keys.jks
copy stranger.p12 -destkeystore two-keys.jks
# A key of keytool's own making, which lacks its public half.
kt -genkeypair -alias client -keyalg EC -dname CN=keytool -keystore keytool.p12 -storepass $store
kt -certreq -alias client -file request -keystore keytool.p12 -storepass $store
sign keytool ca basicConstraints=CA:FALSE
cat ca.crt >>keytool.crt
kt -importcert -alias client -file keytool.crt -keystore keytool.p12 -storepass $store

# keytool gives a PKCS #12 key no password of its own, and Java's API does.
cat >Stores.java <<END
import java.io.*;
import java.security.KeyStore;

class Stores {
    public static void main(String[] arguments) throws Exception {
        write("PKCS12", "key-password.p12", "$store", "$key");
        write("JKS", "unicode.jks", "gehe\u00efm-\u5bc6", "gehe\u00efm-\u5bc6");
    }

    static void write(String type, String file, String password, String keyPassword) throws Exception {
        var from = KeyStore.getInstance(new File("openssl.p12"), "$store".toCharArray());
        var to = KeyStore.getInstance(type);
        to.load(null, null);
        var key = from.getKey("client", "$store".toCharArray());
        to.setKeyEntry("client", key, keyPassword.toCharArray(), from.getCertificateChain("client"));
        try (var out = new FileOutputStream(file)) {
            to.store(out, password.toCharArray());
        }
    }
}
END
java -XX:TieredStopAtLevel=1 Stores.java
rm Stores.java request extensions ca.key other-ca.key middle.key middle.crt stranger.p12
