services:
  storefront:
    image: shop/storefront
    environment:
      CHECKOUT_URL: http://checkout:8000
      CATALOG_URL: http://catalog:8000
      ACCOUNTS_URL: http://accounts:8000
  checkout:
    image: shop/checkout
    depends_on: [orders-db]
  catalog:
    image: shop/catalog
    depends_on: [products-db]
  billing:
    image: shop/billing
  shipping:
    image: shop/shipping
  mailer:
    image: shop/mailer
  reports:
    image: shop/reports
    environment:
      BILLING_URL: http://billing:8000
  dashboard:
    image: shop/dashboard
    depends_on: [reports]
  tracking:
    image: shop/tracking
    depends_on: [shipping]
  inventory:
    image: shop/inventory
    depends_on: [products-db]
  purchasing:
    image: shop/purchasing
    depends_on: [inventory]
  search:
    image: shop/search
    depends_on: [products-db]
  suggestions:
    image: shop/suggestions
    depends_on: [search]
  accounts:
    image: shop/accounts
    depends_on: [users-db]
  loyalty:
    image: shop/loyalty
    depends_on: [users-db]
  coupons:
    image: shop/coupons
    depends_on: [loyalty]
  users-db:
    image: postgres:17
  orders-db:
    image: postgres:17
  products-db:
    image: postgres:17
