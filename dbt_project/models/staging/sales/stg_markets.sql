select * from {{ source('shop', 'raw_markets') }}
