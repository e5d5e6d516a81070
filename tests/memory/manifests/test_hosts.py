import json

import pytest


def app(**fields):
    services = {name: {"image": name} for name in ("db", "kafka", "postgres", "redis")}
    return {"compose.yaml": json.dumps({"services": {"app": {"image": "a", **fields}, **services}})}


@pytest.mark.parametrize(
    ("setting", "hosts"),
    [
        ("DB_HOST=db", "db"),
        ("PGHOST=DB", "db"),
        ("DB_HOST_READ=db", "db"),
        ("ADMIN_MONGODB_SERVER=db", "db"),
        ("SMTP_HOST=smtp.mailer.io", "smtp.mailer.io"),
        ("CART_ADDR=cart:7070", "cart"),
        ("CACHE=memcached:11211", "memcached"),
        ("BROKERS=kafka:9092, other:9092", "kafka other"),
        ("QUORUM_VOTERS=1@kafka:9093,2@db:9093", "kafka db"),
        ('ES_HOSTS=["http://db:9200","http://redis:9200"]', "db redis"),
        ("DATABASE_URL=postgres://postgres:redis@db:5432/kafka", "db"),
        ("DATABASE_URL=postgres://me:p@ss/w#rd@db/x?user=a@b", "db"),
        ("DATABASE_URL=postgres://me:123/456@db/x", "db"),
        ("SOURCE=jdbc:sqlserver://db:1433;user=postgres;password=a:1234", "db"),
        ("SOURCE=jdbc:oracle:thin:@db:1521:orcl", "db"),
        ("MONGO=mongodb://me:pw@db:27017,redis:27017/x?replicaSet=kafka", "db redis"),
        ("DSN=me:pw@tcp(db:3306)/postgres", "db"),
        ("DSN=host=db user=postgres dbname=redis", "db"),
        ("ConnectionStrings__Main=Host=db;Username=postgres;Password=redis", "db"),
        ("ConnectionStrings__Main=Server=tcp:db,1433;Database=postgres", "db"),
        ("ConnectionStrings__Cache=redis:6379,password=kafka,ssl=false", "redis"),
        ("JAVA_OPTS=-Xmx1g -Dzipkin.host=db -Dprofile=redis", "db"),
        ("TARGET=dns:///db:50051", "db"),
        ("PAYMENTS_URL=https://api.pay.io/v1/@me", "api.pay.io"),
        ("TOKEN_URL=https://id.pay.io/token", "id.pay.io"),
        ("NEXT_PUBLIC_API_URL=http://db:8000", "db"),
        ("AUTH=http://db:80", "db"),
        ("ZOO_SERVERS=server.1=db:2888:3888;2181 server.2=redis:2888:3888;2181", "db redis"),
        ("APP_HOST=shop.io", ""),
        ("WALLET_ADDRESS=0xabc", ""),
        ("OFFICE_ADDRESS=12 Main Street", ""),
        ("DB_USER=postgres", ""),
        ("POSTGRES_DB=postgres", ""),
        ("CACHE_DRIVER=redis", ""),
        ("OTEL_SERVICE_NAME=redis", ""),
        ("DB_PASSWORD=admin:12345", ""),
        ("LOGIN_PAIR=admin:12345", ""),
        ("BASE_IMAGE=postgres:1600", ""),
        ("SELF_ADDR=app:80", ""),
        ("API_URL=http://localhost:80,http://127.0.0.1,http://[::1]:80", ""),
        ("LISTEN_ADDR=redis:80", ""),
        ("KAFKA_ADVERTISED_LISTENERS=PLAINTEXT://broker:9092", ""),
        ("KAFKA_LISTENER_SECURITY_PROTOCOL_MAP=A:PLAINTEXT", ""),
        ("ALLOWED_HOSTS=db,shop.io", ""),
        ("NO_PROXY=db,redis", ""),
        ("SITE_URL=https://shop.io", ""),
        ("HOSTNAME=shop.io", ""),
        ("GUIDE=https://docs.shop.io/start", ""),
        ("BANNER=Read more at https://shop.io today", ""),
        ("FROM_ADDRESS=me@shop.io", ""),
        ("STORE_URL=sqlite:///db", ""),
        ("API_URL=http://${UNSET}:80", ""),
        ("API_URL=https://api.${UNSET}/v1", ""),
    ],
)
def test_hosts_in_a_setting(edges, setting, hosts):
    assert edges(app(environment=[setting])) == {f"app > {host}" for host in hosts.split()}


@pytest.mark.parametrize(
    ("command", "hosts"),
    [
        ("serve --store=db:5432 --cache-host redis --user postgres", "db redis"),
        (["wait-for", "db:5432", "--", "redis", "start"], "db"),
        ("sh -c 'until nc -z db 5432; do sleep 1; done; pg_isready -h postgres'", "db postgres"),
        ("serve --listen=other:8080 --advertise-addr kafka:9092 --password a:12345", ""),
        ("curl -u admin:12345 http://db/ready", "db"),
        ("sh -c 'echo see https://shop.io; chown -R postgres:999 /data'", ""),
        ("postgres -c max_connections=200", ""),
        ("gunicorn main:app --host 0.0.0.0", ""),
    ],
)
def test_hosts_in_a_command(edges, command, hosts):
    assert edges(app(command=command)) == {f"app > {host}" for host in hosts.split()}


def test_only_the_host_is_kept(scan):
    found = scan(app(environment=["URL_A=amqp://hunter:hunter2@mq/hunter3", "PASSWORD=hunter4"]))
    assert [(e.object.name, e.object.type) for e in found.edges] == [("mq", "external")]
    assert "hunter" not in repr(found)
